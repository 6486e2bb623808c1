"""`routedctl train`."""

import typer

from routed_extproc.cli import train_classifier, train_router

app = typer.Typer(name="train", help="Train a classifier or the learned router.")
app.command()(train_classifier.classifier)
app.command()(train_router.router)
