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

    def _loops_by_operand(self) -> list[list[int]]:
        """The loops that index A, B and C. Fails unless the maps do no more than select."""
        maps = self.given_maps()
        if len(maps) != 3:
            raise VerifyException(f"expected 3 indexing maps, got {len(maps)}")
        if any(len(set(_loops(map))) != len(map.results) for map in maps):
            raise VerifyException("provided affine_map is not a projected permutation")
        return [_loops(map) for map in maps]


def _loops(map: AffineMap) -> list[int]:
    return [index.position for index in map.results if isinstance(index, AffineDimExpr)]


class MatmulOp(_Contraction, ABC):
    """A kind of matmul. An input may have its matrix transposed, or lack any loop but k."""

    def implied_maps(self) -> tuple[AffineMap, ...]:
        return self.formula(self.properties).loop_nest().maps

    def verify_(self) -> None:
        if self.given_maps() != self.implied_maps():
            self._verify_given_maps()
        RemappedOp.verify_(self)

    def _verify_given_maps(self) -> None:
        *inputs, output = self._loops_by_operand()
        *usual_inputs, usual_output = map(_loops, self.implied_maps())
        k = max(usual_inputs[0])
        for loops, usual in zip(inputs, usual_inputs):
            if not set(loops) <= set(usual):
                raise VerifyException("Unexpected dim expression in map result.")
            if len(loops) == len(usual):
                if loops[:-2] != usual[:-2]:
                    raise VerifyException("Invalid batch dimension expression.")
            elif k not in loops or loops != sorted(loops, key=usual.index):
                raise VerifyException("Invalid broadcast requested.")
        has_batch = len(usual_inputs[0]) > 2
        if (output if has_batch else sorted(output)) != usual_output:
            raise VerifyException("Invalid output map result dimension.")


class BatchReduceMatmulOp(MatmulOp, ABC):
    """MLIR 22 keeps this op's `cast` but converts as signed whatever it says."""

    @classmethod
    def casts_unsigned(cls, properties: Properties) -> bool:
        return False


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
        a, b, c = map(set, self._loops_by_operand())
        for loop in range(self.given_maps()[0].num_dims):
            if loop not in c | (a & b):
                raise VerifyException(
                    f"iteration space dim at index {loop} is neither a contracting "
                    "dim nor of parallel iteration type"
                )
        if a & b <= c:
            raise VerifyException("'indexing_maps' do not specify a contracting dimension")
        RemappedOp.verify_(self)
