"""The base of every typed block of a stored result."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class ResultModel(BaseModel):
    """Frozen. Keys that it does not declare are kept, so reading a result loses nothing."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, defer_build=True)

    def as_dict(self) -> dict[str, Any]:
        """The block as JSON has it."""
        return self.model_dump(mode="json", by_alias=True)
