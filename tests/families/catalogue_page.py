"""Writes the tables of docs/catalogue.md: python tests/families/catalogue_page.py"""

from pathlib import Path

from symfisher.families import GROUPS, SIZED

PAGE = Path(__file__).parents[2] / "docs" / "catalogue.md"
MARK = "<!-- The rest is written by: python tests/families/catalogue_page.py -->\n"


def current_page():
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    tables = [_table(title, "Density", map(_scalar_row, group)) for title, group in GROUPS]
    tables.append(_table("Of any size", "Arguments", map(_sized_row, SIZED)))
    return introduction + MARK + "".join(tables)


def _table(title, last_column, rows):
    head = f"| Name | Law | Parameters | Observation | {last_column} |\n{'|---' * 5}|\n"
    return f"\n## {title}\n\n{head}{''.join(rows)}"


def _scalar_row(family):
    return _row(family, family.pdf)


def _sized_row(family):
    return _row(family, ", ".join(family.arguments))


def _row(family, last):
    params = f"`{family.params}`" + (f"; given `{family.given}`" if family.given else "")
    return f"| `{family.name}` | {family.title} | {params} | `{family.over}` | `{last}` |\n"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
