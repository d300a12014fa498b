"""The `store-agent` command."""

from shared import console
from store_agent.cli import evaluate, export, forget, orders, partnership, recommend, serve, train

app = console.application("Train a recommender with a collator's browsing logs, and serve it at the store.")
for module in (partnership, forget, orders, train, evaluate, recommend, export, serve):
    app.add_typer(module.commands)


def main() -> None:
    console.run(app)
