from functools import partial

import numpy as np
import pytest
import torch

from rl_details import audit

ZEROED, CROSSES = "chunk_state_zeroed", "state_crosses_episodes"


def masked_loop(cell, inputs, starts, states, chunk_len, planted=()):
    outputs = []
    for t in range(len(inputs)):
        if t % chunk_len == 0:
            state = states[t] * (ZEROED not in planted)
        if CROSSES not in planted:
            state = state * ~starts[t, :, None]
        output, state = cell(inputs[t], state)
        outputs.append(output)
    return outputs


def cut_into_pieces(cell, inputs, starts, states, chunk_len, planted=()):
    """One environment at a time, in pieces that end where an episode does."""
    columns = []
    for env in range(inputs.shape[1]):
        cuts = [] if CROSSES in planted else np.flatnonzero(starts[:, env])
        column = []
        for episode in np.split(np.arange(len(inputs)), cuts):
            for piece in (episode[i : i + chunk_len] for i in range(0, len(episode), chunk_len)):
                state = (
                    np.zeros_like(states[0, [env]])
                    if ZEROED in planted
                    else states[piece[0], [env]]
                )
                for t in piece:
                    output, state = cell(inputs[t, [env]], state)
                    column.append(output[0].tolist())
        columns.append(column)
    return np.swapaxes(columns, 0, 1)


def chunks_as_a_batch(cell, inputs, starts, states, chunk_len):
    def fold(array):
        chunks = torch.tensor(array).float().unflatten(0, (-1, chunk_len))
        return chunks.transpose(0, 1).flatten(1, 2)

    state, outputs = fold(states)[0], []
    for step, start in zip(fold(inputs), fold(starts), strict=True):
        output, state = cell(step, state * (1 - start[:, None]))
        outputs.append(output.unflatten(0, (-1, inputs.shape[1])))
    return torch.stack(outputs, dim=1).flatten(0, 1)


@pytest.fixture(params=["running sum", "GRU"])
def options(request):
    if request.param == "running sum":
        return {}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        gru = torch.nn.GRUCell(2, 4)

    def cell(inputs, state):
        state = gru(torch.as_tensor(inputs).float(), torch.as_tensor(state).float())
        return state[:, :3], state.detach().numpy() if isinstance(inputs, np.ndarray) else state

    return {"cell": cell, "input_size": 2, "state_size": 4}


@pytest.mark.parametrize("fn", [masked_loop, cut_into_pieces, chunks_as_a_batch])
def test_right_code_passes(fn, options):
    audit.check_recurrent(fn, **options).assert_passed()


@pytest.mark.parametrize("planted", [[ZEROED], [CROSSES], [ZEROED, CROSSES]], ids="+".join)
@pytest.mark.parametrize("fn", [masked_loop, cut_into_pieces])
def test_faults_are_named(fn, planted, options):
    assert audit.check_recurrent(partial(fn, planted=planted), **options).faults == planted


def test_starts_that_are_read_as_endings_are_shifted():
    def fn(cell, inputs, starts, states, chunk_len):
        late = np.vstack([starts[:1] & False, starts[:-1]])
        return masked_loop(cell, inputs, late, states, chunk_len)

    assert audit.check_recurrent(fn).faults == ["flags_shifted"]


def test_a_state_from_the_wrong_step_is_unrecognised():
    def fn(cell, inputs, starts, states, chunk_len):
        return masked_loop(cell, inputs, starts, states + inputs, chunk_len)

    assert audit.check_recurrent(fn).faults == ["unrecognised"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [(lambda x, state: (x, state), "ignores its state"), (lambda x, state: None, "cell must map")],
)
def test_a_cell_that_can_show_nothing_is_refused(cell, message):
    with pytest.raises(ValueError, match=message):
        audit.check_recurrent(masked_loop, cell=cell)
