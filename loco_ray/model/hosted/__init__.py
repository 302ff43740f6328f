"""Answers from a model behind an OpenAI-compatible endpoint."""

from loco_ray.model.hosted.client import HostedModel
from loco_ray.model.hosted.endpoint import Endpoint
from loco_ray.model.hosted.pool import HostedPool

__all__ = ["Endpoint", "HostedModel", "HostedPool"]
