"""Every generated file, by its path in the repository."""

from pathlib import Path

from git_lot.cli.app import build
from git_lot.cli.syntax import describe
from manual import completions, pages, reference, schemas
from manual.document import markdown, roff
from manual.topics import topics

ROOT = Path(__file__).parents[1]
DIRECTORIES = ("man", "completions", "schemas")  # nothing in them is written by hand


def generated() -> dict[str, str]:
    root = describe(build())
    files = {f"man/man{page.section}/{page.name}.{page.section}": roff(page) for page in pages.pages(root)}
    files |= {f"completions/{name}": text for name, text in completions.scripts(root).items()}
    files |= {f"docs/{name}.md": markdown(title, blocks) for name, title, blocks in topics()}
    return files | {
        "schemas/contract.schema.json": schemas.contract_schema(),
        "schemas/output.schema.json": schemas.output_schema(),
        "docs/commands.md": markdown("Commands", list(pages.commands_document(root))),
        "docs/contract.md": markdown("The contract", reference.contract_document()),
        "docs/problems.md": markdown("Problem codes", reference.problems_document()),
    }


def stale(root: Path) -> dict[str, str | None]:
    """What each file that is out of date should hold; None if it should be gone."""
    present = [path for name in DIRECTORIES for path in (root / name).rglob("*") if path.is_file()]
    wanted = dict.fromkeys(str(path.relative_to(root)) for path in present) | generated()
    return {
        name: text
        for name, text in wanted.items()
        if not (root / name).exists() or (root / name).read_text("utf-8") != text
    }


def rewrite(root: Path) -> list[str]:
    changes = stale(root)
    for name, text in changes.items():
        if text is None:
            (root / name).unlink()
        else:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, "utf-8")
    return sorted(changes)
