from dataclasses import fields

from tools import config_tables


def test_the_page_has_each_table_as_the_code_has_it():
    page = config_tables.PAGE.read_text(encoding="utf-8")
    assert page == config_tables.refreshed(), "Run python -m tools.config_tables"
    assert [name for _, name in config_tables.MARKED.findall(page)] == list(config_tables.TABLES)


def test_every_field_of_every_learner_is_explained():
    for _, columns in config_tables.TABLES.values():
        for config in columns.values():
            tables = [kind for kind, _ in config_tables.TABLES.values() if issubclass(config, kind)]
            explained = {name for kind in tables for name in config_tables.meanings(kind)}
            assert explained == {field.name for field in fields(config)}
