"""The contractions whose indexing maps the user may give."""

from abc import ABC

from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.irdl import irdl_op_definition, opt_prop_def
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.linalg.attributes import TypeFnAttr
from xdsl_ext.dialects.linalg.formula import Formula
from xdsl_ext.dialects.linalg.named import Properties, RemappedOp
from xdsl_ext.dialects.linalg.table import MATMULS


class _Contraction(RemappedOp, ABC):
    cast = opt_prop_def(TypeFnAttr)

    def loops_by_operand(self) -> list[set[int]]:
        """The loops that index A, B and C, once each map is seen to be a selection."""
        maps = self.given_maps()
        if len(maps) != 3:
            raise VerifyException(f"expected 3 indexing maps, got {len(maps)}")
        loops = [
            {index.position for index in m.results if isinstance(index, AffineDimExpr)}
            for m in maps
        ]
        if any(len(used) != len(map.results) for used, map in zip(loops, maps)):
            raise VerifyException("provided affine_map is not a projected permutation")
        return loops


class MatmulOp(_Contraction, ABC):
    """A kind of matmul. Its maps may transpose an input or drop all loops but k."""

    def implied_maps(self) -> tuple[AffineMap, ...]:
        return self.formula(self.properties).loop_nest().maps

    def verify_(self) -> None:
        if self.given_maps() != self.implied_maps():
            self._verify_given_maps()
        super().verify_()

    def _verify_given_maps(self) -> None:
        *inputs, output = self.loops_by_operand()
        *implied_inputs, implied_output = self.implied_maps()
        k = implied_output.num_dims - 1
        for used, implied in zip(inputs, implied_inputs):
            if not used <= implied.used_dims():
                raise VerifyException("Unexpected dim expression in map result.")
            if k not in used:
                raise VerifyException(f"Invalid broadcast requested, should be (d{k}).")
        if output != implied_output.used_dims():
            raise VerifyException("Invalid output map result dimension.")


@irdl_op_definition
class ContractOp(_Contraction):
    """`C += A * B` over any loops. One that `C` lacks indexes both `A` and `B`."""

    name = "linalg.contract"

    @classmethod
    def formula(cls, properties: Properties) -> Formula:
        return Formula.parse(MATMULS["matmul"])

    def implied_maps(self) -> None:
        return None

    def verify_(self) -> None:
        a, b, c = self.loops_by_operand()
        for loop in range(self.given_maps()[0].num_dims):
            if loop not in c | (a & b):
                raise VerifyException(
                    f"iteration space dim at index {loop} is neither a contracting "
                    "dim nor of parallel iteration type"
                )
        if a & b <= c:
            raise VerifyException("'indexing_maps' do not specify a contracting dimension")
        super().verify_()
