"""A convex program of squares, lengths and inequalities, put in the form that Clarabel takes."""

from collections.abc import Sequence

import clarabel
import numpy as np
from scipy import sparse

from steadyreel.core.mesh import Floats


class ConeProgram:
    """Minimises weighted `squares`, plus the priced lengths of each four rows of `norms`, plus `linear @ x`.

    No row of `clearances` may be negative, and x starts with what is `given`. Every row is `matrix @ x + offset`. The
    offsets come with each solve, since setting the solver up takes as long as solving.
    """

    def __init__(
        self,
        squares: Sequence[tuple[sparse.sparray, Floats]],
        norms: Sequence[tuple[sparse.sparray, float]],
        linear: Floats,
        clearances: sparse.sparray,
        given: Floats,
    ) -> None:
        stacks = [sparse.vstack([matrix for matrix, _ in terms], format="csc") for terms in (squares, norms)]
        stacks.append(clearances.tocsc())
        self._given_offsets = [stack[:, : len(given)] @ given for stack in stacks]
        squared, vectors, clearances = (stack[:, len(given) :] for stack in stacks)
        self._gradient = 2 * squared.T @ sparse.diags_array(np.concatenate([weights for _, weights in squares]))
        self._linear = linear[len(given) :]
        # Each length gets a variable that bounds it: the first row of a cone whose other four rows are the vector.
        self._prices = np.concatenate([np.full(matrix.shape[0] // 4, price) for matrix, price in norms])
        each_cone = sparse.eye_array(len(self._prices))
        bounds, spread = (sparse.kron(each_cone, part, format="csc") for part in np.hsplit(np.eye(5), [1]))
        self._constraints = -sparse.block_array([[clearances, None], [spread @ vectors, bounds]], format="csc")
        self._constraints.eliminate_zeros()
        self._quadratic = sparse.triu(self._gradient @ squared, format="csc")
        self._quadratic.resize([self._constraints.shape[1]] * 2)
        self._solver: clarabel.DefaultSolver | None = None

    def solve(self, square_offsets: Floats, norm_offsets: Floats, clearance_offsets: Floats) -> Floats:
        """The rest of x."""
        squares, norms, room = map(np.add, self._given_offsets, (square_offsets, norm_offsets, clearance_offsets))
        costs = np.r_[self._linear + self._gradient @ squares, self._prices]
        offsets = np.r_[room, np.pad(norms.reshape(-1, 4), ((0, 0), (1, 0))).ravel()]
        if self._solver:
            self._solver.update(q=costs, b=offsets)
        else:
            cones = [clarabel.NonnegativeConeT(len(room)), *[clarabel.SecondOrderConeT(5)] * len(self._prices)]
            self._solver = clarabel.DefaultSolver(
                self._quadratic, costs, self._constraints, offsets, cones, _settings()
            )
        solution = self._solver.solve()
        if solution.status not in (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved):
            raise ArithmeticError(f"the path solver stopped with {solution.status}")
        return np.array(solution.x[: len(self._linear)])


def _settings() -> clarabel.DefaultSettings:
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.iterative_refinement_enable, settings.direct_solve_method = False, False, "qdldl"
    settings.tol_gap_abs = settings.tol_gap_rel = 1e-3
    settings.tol_feas, settings.presolve_enable = 1e-5, False  # presolving would forbid updates
    return settings
