"""What MLflow loads an export with. Each export's MLmodel file names this module, so it keeps its place."""

from typing import Any

from loco_ray.api.models import load


class _Labeller:
    def __init__(self, folder: str) -> None:
        self._model = load(folder)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        """A DataFrame, with a row for each item."""
        return self._model.predict(model_input).to_pandas()


def _load_pyfunc(folder: str) -> _Labeller:
    return _Labeller(folder)
