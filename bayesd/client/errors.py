"""Every error that the client raises, besides the InputError for what it cannot send.

BayesdError
└── ClientError
    ├── ServiceError        the service answered with a problem, or the job failed or was cancelled
    │   └── RequestRefused  the model, data or settings are at fault; an InputError too
    ├── Unreachable         no answer, or not one from bayesd
    └── StillRunning        the client's `timeout` passed; the job goes on
"""

from bayesd.errors import BayesdError, InputError, Place
from bayesd.schemas.problems import Code, Problem, problem


class ClientError(BayesdError):
    pass


class ServiceError(ClientError):
    def __init__(self, problem: Problem, request_id: str | None = None) -> None:
        fault = problem.errors[0] if problem.errors else None
        if fault and fault.line and fault.column:
            super().__init__(fault.message, Place(fault.line, fault.column), fault.field)
        else:
            super().__init__(problem.detail, field=fault.field if fault else None)
        self.problem = problem
        self.request_id = request_id  # Finds the request in the service's log.
        self.args = (problem, request_id)  # What a process pool makes it again from.


class RequestRefused(ServiceError, InputError):
    pass


class Unreachable(ClientError):
    @property
    def problem(self) -> Problem:
        return problem(Code.UNAVAILABLE, self.message)


class StillRunning(ClientError):
    pass


def error_for(problem: Problem, request_id: str | None = None) -> ServiceError:
    return (RequestRefused if problem.is_refusal else ServiceError)(problem, request_id)
