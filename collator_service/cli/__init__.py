"""The `collator` command."""

from collator_service.cli import logs, oversight, partners, people, server
from shared.cli import console

app = console.application("Join stores' purchases with browsing logs, and return only factor matrices.")
for module in (server, logs, partners, people, oversight):
    app.add_typer(module.commands)


def main() -> None:
    """Run the command."""
    console.run(app)
