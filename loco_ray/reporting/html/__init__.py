"""A run's results as one self-contained page."""

from loco_ray.reporting.html.page import ReportRules, render_report

__all__ = ["ReportRules", "render_report"]
