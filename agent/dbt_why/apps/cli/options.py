"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ModelOption = Annotated[
    str | None, Option(help="Turn the LLM on. The endpoint comes from OPENAI_BASE_URL and OPENAI_API_KEY.")
]
ShowPromptOption = Annotated[bool, Option("--show-prompt", help="Print the LLM's prompt; send nothing.")]
ProjectOption = Annotated[str | None, Option(help="The project or run in question. Default: the one around you.")]
StateOption = Annotated[Path | None, Option(help="Artifacts of the last good run, as in dbt.")]
ProbeOption = Annotated[bool, Option("--probe", help="Allow read-only queries through the dbt on PATH.")]
ShowProbesOption = Annotated[bool, Option("--show-probes", help="Print the probes' SQL; send nothing.")]
TargetOption = Annotated[str | None, Option(help="The dbt target for probes, instead of the run's.")]
ShareRowsOption = Annotated[bool | None, Option("--share-rows", help="Let row values from probes leave the terminal.")]
PlaybookOption = Annotated[Path | None, Option(help="A folder of your team's own playbook entries.")]
