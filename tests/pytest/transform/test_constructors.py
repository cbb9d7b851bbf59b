"""A schedule built from Python is valid, and reads back as itself."""

from xdsl.builder import ImplicitBuilder
from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, ModuleOp, UnitAttr, f32, i32, i64
from xdsl.ir import Block, Region

import xdsl_ext
from xdsl_ext.dialects.transform import (
    cleanup,
    debug,
    handles,
    isolation,
    iteration,
    matching,
    navigation,
    params,
    passes,
    pdl,
    sequences,
    testing,
)
from xdsl_ext.dialects.transform.named import NamedSequenceOp
from xdsl_ext.dialects.transform.regions import YieldOp
from xdsl_ext.dialects.transform.types import ANY_OP, I64_PARAM


def identity():
    block = Block(arg_types=[ANY_OP])
    with ImplicitBuilder(block) as (argument,):
        YieldOp(argument)
    return Region(block)


def build(h):
    value = navigation.GetResultOp(h, [0], inverted=True).result
    number = params.ParamConstantOp(IntegerAttr(1, i64), I64_PARAM).param
    sequences.SequenceOp([h], identity(), [ANY_OP], sequences.Failures.suppress)
    sequences.IncludeOp("same", [h], [ANY_OP])
    iteration.ForeachOp([h], identity(), [ANY_OP], with_zip_shortest=True)
    isolation.AlternativesOp(h, [identity(), identity()], [ANY_OP])
    isolation.AsScopeOp(h, identity(), [ANY_OP])
    isolation.AsScopeOp(h, identity(), [ANY_OP], where=(isolation.Side.after, h))
    handles.CastOp(h)
    handles.MergeHandlesOp([h, h], deduplicate=True)
    handles.ReplicateOp(h, [value, number])
    handles.SelectOp(h, "a.b")
    handles.SplitHandleOp(h, 2, overflow_result=1, fail_on_payload_too_small=False)
    navigation.MatchOp(h, ["a.b"], interface=navigation.Interface.LinalgOp, op_attrs={"x": f32})
    navigation.MatchOp(h, filter_result_type=f32, filter_operand_types=[f32])
    navigation.GetConsumersOfResultOp(h, 0)
    navigation.GetDefiningOp(value)
    navigation.GetOperandOp(h)
    navigation.GetParentOp(h, op_name="a.b", nth_parent=2, deduplicate=True)
    navigation.GetProducerOfOperandOp(h, 1)
    matching.MatchOperationEmptyOp(h)
    matching.MatchOperationNameOp(h, ["a.b"])
    matching.CollectMatchingOp(h, "same", [ANY_OP])
    matching.ForeachMatchOp(h, [("same", "same")], output_types=[ANY_OP], restrict_root=True)
    params.NumAssociationsOp(h)
    params.GetTypeOp(value, elemental=True)
    params.MatchParamCmpIOp(params.Predicate.lt, number, number)
    params.AnnotateOp(h, "tag", number)
    debug.EmitRemarkAtOp(h, "here")
    debug.EmitParamAsRemarkOp(number, "size", h)
    debug.PrintOp(h, "now", skip_regions=True)
    for targeted in (debug.VerifyOp, cleanup.ApplyCSEOp, cleanup.ApplyDCEOp, cleanup.ApplyLICMOp):
        targeted(h)
    passes.ApplyRegisteredPassOp(h, "p", {"a": number, "b": IntegerAttr(2, i64)})
    pdl.PDLMatchOp(h, "p")
    testing.RemarkOp("a")
    testing.ConsumeOp(h, h, allow_repeats=True)
    testing.ConsumeOfKindOp(h, "a.b")
    testing.RemarkAndEraseOp(h, "a", fail_after_erase=True)
    testing.CopyOp(testing.SelfOrForwardOp().output)
    testing.ResultValueOp(testing.EmptyOp().output, 0)
    testing.ProduceParamOp(IntegerAttr(1, i32))
    testing.AddToParamOp(1, testing.CountTestOpsOp(h).output)


def test_constructors():
    body = Block(arg_types=[ANY_OP])
    with ImplicitBuilder(body) as (h,):
        build(h)
    pattern = cleanup.CanonicalizationPatternsOp()
    nested = Block(arg_types=[ANY_OP])
    nested.add_op(sequences.SequenceOp(nested.args, identity(), [ANY_OP]))
    body.add_op(cleanup.ApplyPatternsOp(h, [pattern], apply_cse=True))
    body.add_ops([pdl.WithPDLPatternsOp(h, Region(nested)), YieldOp()])
    readonly = [DictionaryAttr({"transform.readonly": UnitAttr()})]
    same = NamedSequenceOp("same", ([ANY_OP], [ANY_OP]), identity(), arg_attrs=readonly)
    main = NamedSequenceOp("main", ([ANY_OP], []), Region(body))
    module = ModuleOp([same, main], {"transform.with_named_sequence": UnitAttr()})
    assert xdsl_ext.parse(str(module)).is_structurally_equivalent(module)
