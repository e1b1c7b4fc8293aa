import re

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from rl_details.publishing import markup, report
from rl_details.studies.catalog import notebooks


def page(tmp_path, *cells):
    path = tmp_path / "09_own_topic.ipynb"
    nbformat.write(new_notebook(cells=list(cells)), path)
    return report.write([path], tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_published_pages_have_a_menu_and_no_instruction_for_a_notebook(tmp_path):
    html = report.write(list(notebooks().values()), tmp_path / "report.html").read_text("utf-8")
    menu = re.search("<nav>(.*?)</nav>", html)[1]
    assert re.findall('href="#(.*?)"', menu) == re.findall('<section id="(.*?)"', html)
    assert ">Reward scaling<" in menu
    assert html.count("<img ") == html.count("<label class=figure>") > 0
    for words in ["Things to try", "in the parameters", "Paste yours", "profile=", "<script"]:
        assert words not in html


def test_papermills_parameters_stay_out_and_code_without_output_is_open(tmp_path):
    injected = new_code_cell("out = '/home/someone'", metadata={"tags": ["injected-parameters"]})
    printing = new_code_cell("second", outputs=[new_output("stream", text="<b>2</b>")])
    html = page(tmp_path, new_markdown_cell("# Title"), injected, new_code_cell("first"), printing)
    assert "someone" not in html
    assert html.index("first</span>") < html.index("<details>") < html.index("second</span>")
    assert "<pre>&lt;b&gt;2&lt;/b&gt;</pre>" in html


def test_a_table_of_prose_names_the_column_of_each_cell():
    numbers = '| Arm | `"x"` |\n|---|---|\n| a | 1 |\n'
    assert 'class="by-row"' not in markup.MARKDOWN.render(numbers)
    html = markup.MARKDOWN.render(numbers + f"| b | {'word ' * 20} |")
    assert 'class="by-row"' in html
    assert re.findall('data-column="(.*?)"', html) == ["Arm", "&quot;x&quot;"] * 2


def test_a_table_of_findings_goes_a_row_at_a_time_unless_it_has_many_columns():
    for columns, by_row in [(5, True), (6, False)]:
        table = "\n".join(f"|{cell}" * columns + "|" for cell in ["Gain [95%]", "---", "1"])
        assert ('class="by-row"' in markup.MARKDOWN.render(table)) == by_row
