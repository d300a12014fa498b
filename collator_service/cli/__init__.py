"""The `collator` command."""

try:
    from collator_service.cli import logs, oversight, partners, people, server
    from shared.cli import console

    app = console.application("Join stores' purchases with browsing logs, and return only factor matrices.")
    for module in (server, logs, partners, people, oversight):
        app.add_typer(module.commands)
except KeyboardInterrupt:  # `console.run` answers Ctrl-C in the same way, but only once all this has loaded
    raise SystemExit(130) from None


def main() -> None:
    """Run the command."""
    console.run(app)
