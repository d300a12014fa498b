"""The `store-agent` command."""

try:
    from shared.cli import console
    from store_agent.cli import (
        evaluate,
        experiment,
        export,
        forget,
        orders,
        partnership,
        ratings,
        recommend,
        search,
        serve,
        train,
        update,
    )

    app = console.application("Train a recommender, alone or with a collator's browsing logs, and serve it.")
    for module in (
        partnership,
        orders,
        train,
        update,
        evaluate,
        experiment,
        recommend,
        search,
        ratings,
        export,
        serve,
        forget,
    ):
        app.add_typer(module.commands)
except KeyboardInterrupt:  # `console.run` answers Ctrl-C in the same way, but only once all this has loaded
    raise SystemExit(130) from None


def main() -> None:
    """Run the command that the process was started with."""
    console.run(app)
