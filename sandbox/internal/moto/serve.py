"""Serves moto on the loopback port given as the only argument, tuned for many short-lived accounts."""

import gc
import logging
import sys
import traceback
from collections.abc import Iterable
from typing import Any

import moto.ec2.models  # noqa: F401 - loaded now, so that gc.freeze covers it
from moto.iam.models import IAMBackend
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

dispatch = DomainDispatcherApplication(create_backend_app)
load_aws_policies = IAMBackend._init_aws_policies
aws_policies: dict[str, Any] = {}


def shared_aws_policies(backend: IAMBackend) -> Any:
    """AWS's 1,449 policies are the same for every account, and most of the cost of a new one."""
    if backend.partition not in aws_policies:
        aws_policies[backend.partition] = load_aws_policies(backend)
    return aws_policies[backend.partition]


def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    """Answers 501 with the exception where moto lacks an action or a filter, in place of an empty 500."""
    try:
        return dispatch(environ, start_response)
    except Exception as error:
        traceback.print_exc()
        start_response("501 Not Implemented", [("Content-Type", "text/plain")])
        return [repr(error).encode()]


IAMBackend._init_aws_policies = shared_aws_policies  # type: ignore[method-assign,assignment]
logging.getLogger("werkzeug").setLevel(logging.ERROR)
gc.freeze()  # spares every later collection a walk over the instance type tables
make_server("127.0.0.1", int(sys.argv[1]), application, threaded=True).serve_forever()
