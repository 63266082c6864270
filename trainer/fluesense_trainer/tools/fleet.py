"""Many recipes at once, on this machine's cores or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field
from pathlib import Path

from fluesense.console import matching
from fluesense.errors import InputError
from fluesense.messages import _, text_of
from fluesense_trainer.job import check_destination, make_files, write_files
from fluesense_trainer.pipeline.summary import Summary
from fluesense_trainer.recipe import Recipe, load_recipe

CONNECT_S = 10
DIED = _("its worker died, most likely for lack of memory; train it alone, or on a shorter span")


@dataclass(frozen=True)
class Job:
    recipe: Path
    data: tuple[Path, ...]
    out: Path


@dataclass(frozen=True)
class JobOutcome:
    job: Job
    summary: Summary | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    failure: str = ""


def plan_jobs(recipes: Sequence[Path], data: Sequence[Path], out: Path) -> list[Job]:
    """`out` is the model of a single recipe, or else the folder for a model named after each."""
    is_folder = out.is_dir() or (len(recipes) > 1 and out.suffix.lower() != ".onnx")
    if len(recipes) > 1 and not is_folder:
        raise InputError(
            _(
                "--out {out}: {count} recipes make as many models; name a folder for them",
                out=out,
                count=len(recipes),
            )
        )
    names = [recipe.stem for recipe in recipes]
    if len(set(map(str.casefold, names))) < len(names):
        names = [f"{recipe.resolve().parent.name}-{recipe.stem}" for recipe in recipes]
    if twice := [r for r, name in zip(recipes, names, strict=True) if names.count(name) > 1]:
        raise InputError(
            _(
                "{one} and {other} would write the same model; rename or leave out one",
                one=twice[0],
                other=twice[1],
            )
        )
    if is_folder:
        out.mkdir(exist_ok=True)
    return [
        Job(recipe, _data_of(recipe, data), out / f"{name}.onnx" if is_folder else out)
        for recipe, name in zip(recipes, names, strict=True)
    ]


def _data_of(recipe: Path, patterns: Sequence[Path]) -> tuple[Path, ...]:
    words = (
        str(each).replace("{recipe}", recipe.stem).replace("{folder}", str(recipe.parent))
        for each in patterns
    )
    return tuple(Path(match) for word in words for match in matching(word))


def run_jobs(jobs: Sequence[Job], processes: int | None, cluster: str | None) -> Iterator[JobOutcome]:
    """Writes each model as soon as it is ready, so that no later failure can lose it."""
    ready = {}
    for job in jobs:
        try:
            check_destination(job.out, [job.recipe, *job.data])
            ready[job] = load_recipe(job.recipe)
        except InputError as error:
            yield JobOutcome(job, failure=text_of(error))
    for outcome in _on_cluster(ready, cluster) if cluster else _on_cores(ready, processes):
        try:
            if outcome.summary:
                write_files(outcome.job.out, outcome.files, outcome.summary.accepted)
        except (InputError, OSError) as error:
            outcome = JobOutcome(outcome.job, failure=text_of(error))
        yield outcome


def _attempt(job: Job, recipe: Recipe, folder: Path) -> JobOutcome:
    """`folder` is where the command was given; a cluster's worker has its own."""
    data = job.data if folder == Path.cwd() else [folder / path for path in job.data]
    try:
        return JobOutcome(job, *make_files(recipe, data))
    except InputError as error:
        return JobOutcome(job, failure=text_of(error))
    except Exception as error:
        return JobOutcome(
            job, failure=_("an internal fault ({error}); train it alone to see where", error=repr(error))
        )


def _on_cores(recipes: dict[Job, Recipe], processes: int | None) -> Iterator[JobOutcome]:
    from joblib import Parallel, cpu_count, delayed  # slow to load, and one recipe needs none

    def in_parallel(jobs: list[Job], processes: int) -> Iterator[JobOutcome]:
        parallel = Parallel(processes, return_as="generator_unordered", batch_size=1)
        return parallel(delayed(_attempt)(job, recipes[job], Path.cwd()) for job in jobs)

    left, processes = list(recipes), processes or cpu_count()  # this count heeds a container's limit
    try:
        for outcome in in_parallel(left[:], max(min(processes, len(left)), 1)):
            left.remove(outcome.job)
            yield outcome
    except BrokenExecutor:
        # A killed worker takes the others with it. Alone, each has all the memory, and can harm no other.
        for job in left:
            try:
                yield from in_parallel([job], 2)  # with 1, joblib would run it in this process
            except BrokenExecutor:
                yield JobOutcome(job, failure=DIED)


def _on_cluster(recipes: dict[Job, Recipe], address: str) -> Iterator[JobOutcome]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ModuleNotFoundError as error:
        raise InputError(
            _('--cluster needs Dask; run pip install ".[cluster]" in the Fluesense folder')
        ) from error
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            _(
                "--cluster {address}: no Dask scheduler answers; give the address that `dask scheduler` "
                "prints",
                address=address,
            )
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_S)
        except TimeoutError as error:
            raise InputError(
                _("--cluster {address}: it has no worker; start one with `dask worker`", address=address)
            ) from error
        jobs = {client.submit(_attempt, *work, Path.cwd(), pure=False): work[0] for work in recipes.items()}
        for future in as_completed(list(jobs), loop=client.loop):
            job = jobs.pop(future)
            try:
                yield future.result()
            except KilledWorker:
                yield JobOutcome(job, failure=DIED)
            except Exception as error:
                yield JobOutcome(
                    job,
                    failure=_(
                        "the cluster failed ({error}); is this Fluesense on each worker?", error=repr(error)
                    ),
                )
