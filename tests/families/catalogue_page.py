"""Writes the tables of docs/catalogue.md: python tests/families/catalogue_page.py"""

from pathlib import Path

from symfisher.families import GROUPS

PAGE = Path(__file__).parents[2] / "docs" / "catalogue.md"
MARK = "<!-- The rest is written by: python tests/families/catalogue_page.py -->\n"


def current_page():
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return introduction + MARK + "".join(_table(title, group) for title, group in GROUPS)


def _table(title, group):
    head = f"\n## {title}\n\n| Name | Law | Parameters | Observation | Density |\n{'|---' * 5}|\n"
    return head + "".join(map(_row, group))


def _row(family):
    params = f"`{family.params}`" + (f"; given `{family.given}`" if family.given else "")
    return f"| `{family.name}` | {family.title} | {params} | `{family.over}` | `{family.pdf}` |\n"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
