"""How the service raises problems, and those that only a job can have."""

from bayesd.schemas.problems import Code, Fault, Problem, library_problem, problem

__all__ = [
    "INTERNAL",
    "Code",
    "Fault",
    "Problem",
    "ProblemError",
    "library_problem",
    "out_of_memory",
    "problem",
    "refusal",
    "worker_lost",
]


class ProblemError(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.problem = problem


def refusal(code: Code, detail: str, *errors: Fault) -> ProblemError:
    return ProblemError(problem(code, detail, *errors))


def out_of_memory(limit: str) -> Problem:
    return problem(
        Code.OUT_OF_MEMORY, f"The job needed more memory than {limit}. Ask for fewer draws, chains or variables."
    )


def worker_lost(attempts: int) -> Problem:
    return problem(
        Code.WORKER_LOST,
        f"The process running this job died in each of {attempts} attempts. Send the request again to retry.",
    )


INTERNAL = problem(Code.INTERNAL, "The service has a bug. Its log has the details under this request's id.")
