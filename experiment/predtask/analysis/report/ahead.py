"""The parts of a fit's tables and report that can be worked out while the hierarchical fits are sampled."""

from importlib import import_module

from predtask.analysis.findings import model_free_tables
from predtask.analysis.fitting import Results
from predtask.analysis.jobs import meanwhile
from predtask.analysis.report.blocks import Section
from predtask.core.study import Study


def work_ahead(results: Results, study: Study, *, report: bool) -> Section | None:
    """Work out the hierarchical fits and the tables that need none. For a `report`, return its section on quality."""
    with meanwhile(lambda: results.hierarchy):
        for name in (*model_free_tables(), "fits", "intervals"):
            getattr(results, name)
        if not report:
            return None
        from predtask.analysis.report.quality import quality_section

        for module in ("predtask.analysis.report.fit", *["h5py"] * results.pooling):
            import_module(module)
        results.selection.task.part("report")
        return quality_section(results.selection, study)
