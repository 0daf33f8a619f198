"""Keep run records in a dataset on the Hugging Face Hub."""

from tokwatch.hub.client import HubError
from tokwatch.hub.transfer import Transfer, pull, push

__all__ = ["HubError", "Transfer", "pull", "push"]
