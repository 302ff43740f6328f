"""Every use of what Ray does not promise to keep. Look here first when a new Ray breaks something."""

from typing import Any


def forbid_automatic_start() -> None:
    """Otherwise any call of Ray's, with none running, starts one with all its defaults."""
    from ray._private import auto_init_hook

    auto_init_hook.enable_auto_connect = False


def forget_earlier_settings() -> None:
    """For a process that imported or started Ray before its environment was set."""
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    AuthenticationTokenLoader.instance().reset_cache()  # An earlier Ray's token went with its HOME.
    ray_constants.ENABLE_RAY_CLUSTER = False


def running_serve() -> Any:
    """The client of the cluster's Serve instance, if it has one."""
    from ray.serve.context import _get_global_client

    return _get_global_client(raise_if_no_controller_running=False)


def delete_application_without_waiting(name: str) -> None:
    from ray import serve

    serve.delete(name, _blocking=False)


def keep_replica_on_its_nodes_address() -> None:
    """For a replica's constructor. Serve would next open a port of its own on every interface."""
    import ray
    from ray._common.network_utils import build_address
    from ray._common.tls_utils import add_port_to_grpc_server
    from ray.serve._private import replica

    address = build_address(ray.util.get_node_ip_address(), 0)
    replica.add_port_to_grpc_server = lambda server, _: add_port_to_grpc_server(server, address)


def plain_trainer() -> Any:
    """Ray Train without its torch backend, which imports torch in two more processes."""
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    return DataParallelTrainer
