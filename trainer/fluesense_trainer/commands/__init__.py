"""The trainer's commands. Each module imports its work inside the command, to keep `--help` quick."""

COMMANDS = {
    name.replace("_", "-"): f"fluesense_trainer.commands.{name}:{name}"
    for name in (
        "workbench",
        "demo",
        "simulate",
        "inspect",
        "train",
        "retrain",
        "predict",
        "what_if",
        "verify",
        "audit",
        "catalyst",
    )
}
