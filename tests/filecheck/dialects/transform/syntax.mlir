// RUN: ROUNDTRIP
// RUN: %if mlir %{ MLIR_ROUNDTRIP %}

!op = !transform.any_op
!value = !transform.any_value
!i64 = !transform.param<i64>

module attributes {transform.with_named_sequence} {
  // CHECK: transform.named_sequence private @declared(!transform.any_op {transform.readonly}) -> !transform.any_op
  transform.named_sequence private @declared(!op {transform.readonly}) -> !op
  // CHECK: transform.named_sequence @action(!transform.any_op {transform.consumed}) attributes {note}
  transform.named_sequence @action(!op {transform.consumed}) attributes {note}

  // CHECK: transform.named_sequence @control(%h: !transform.any_op, %p: !transform.param<i64>) -> (!transform.any_op {my.kept}, !transform.param<i64>) {
  transform.named_sequence @control(%h: !op, %p: !i64) -> (!op {my.kept}, !i64) {
    // CHECK: transform.sequence %h, %p : (!transform.any_op, !transform.param<i64>) -> !transform.any_op failures(suppress) attributes {note} {
    %0 = transform.sequence %h, %p : !op, !i64 -> !op failures(suppress) attributes {note} {
    ^bb0(%a: !op, %b: !i64):
      yield %a : !op
    }
    // CHECK: transform.include @declared failures(propagate) (%h) : (!transform.any_op) -> !transform.any_op
    %1 = transform.include @declared failures(propagate) (%h) : (!op) -> !op
    // CHECK: transform.alternatives %{{.*}} : !transform.any_op {
    // CHECK-NEXT: ^bb0
    // CHECK-NEXT: }, {
    transform.alternatives %1 : !op {
    ^bb0(%a: !op):
    }, {
    ^bb0(%a: !op):
    }
    // CHECK: transform.foreach %h, %p with_zip_shortest : !transform.any_op, !transform.param<i64> -> !transform.any_op {
    %2 = transform.foreach %h, %p with_zip_shortest : !op, !i64 -> !op {
    ^bb0(%a: !op, %b: !i64):
      transform.yield %a : !op
    } {note}
    // CHECK: transform.collect_matching @declared in %h :
    %3 = transform.collect_matching @declared in %h : (!op) -> !op
    // CHECK: transform.foreach_match restrict_root flatten_results in %{{.*}} @declared -> @action :
    %4 = transform.foreach_match flatten_results restrict_root in %3 @declared -> @action : (!op) -> !op
    transform.yield %0, %p : !op, !i64
  }

  transform.named_sequence @handles(%h: !op, %p: !i64) {
    // CHECK: transform.cast %h : !transform.any_op to !pdl.operation
    %0 = transform.cast %h : !op to !pdl.operation
    // CHECK: transform.merge_handles deduplicate %h, %h : !transform.any_op
    %1 = transform.merge_handles %h, %h {deduplicate} : !op
    // CHECK: transform.replicate num(%h) %h, %p : !transform.any_op, !transform.any_op, !transform.param<i64>
    %2:2 = transform.replicate num(%h) %h, %p : !op, !op, !i64
    // CHECK: transform.select "a.b" in %h :
    %3 = transform.select "a.b" in %h : (!op) -> !op
    // CHECK: transform.split_handle %h {overflow_result = 1 : i64} :
    %4:2 = transform.split_handle %h {overflow_result = 1} : (!op) -> (!op, !op)
    // CHECK: transform.structured.match ops{["a.b"]} interface{LinalgOp} attributes {x} filter_result_type = f32 filter_operand_types = [i1] in %h :
    %5 = transform.structured.match ops{["a.b"]} interface{LinalgOp} attributes {x} filter_result_type = f32 filter_operand_types = [i1] in %h : (!op) -> !op
    // CHECK: transform.get_consumers_of_result %h[1] :
    %6 = transform.get_consumers_of_result %h[1] : (!op) -> !op
    // CHECK: transform.get_producer_of_operand %h[2] :
    %7 = transform.get_producer_of_operand %h[2] : (!op) -> !op
    // CHECK: transform.get_parent_op %h {{.*}}nth_parent = 2 : i64
    %8 = transform.get_parent_op %h {nth_parent = 2, op_name = "a.b"} : (!op) -> !op
    // CHECK: transform.get_operand %h[except(0, -1)] :
    %v = transform.get_operand %h[except(0, -1)] : (!op) -> !value
    // CHECK: transform.get_result %h[all] :
    %9 = transform.get_result %h[all] : (!op) -> !value
    // CHECK: transform.get_defining_op %v :
    %10 = transform.get_defining_op %v : (!value) -> !op
    // CHECK: transform.get_type elemental %v : (!transform.any_value) -> !transform.type
    %11 = transform.get_type elemental %v : (!value) -> !transform.type
    // CHECK: transform.match.operation_empty %h :
    transform.match.operation_empty %h : !op
    // CHECK: transform.match.operation_name %h ["a.b", "c.d"] :
    transform.match.operation_name %h ["a.b", "c.d"] : !op
    // CHECK: transform.match.param.cmpi le %p, %p :
    transform.match.param.cmpi le %p, %p : !i64
    // CHECK: transform.param.constant [1 : i32] -> !transform.any_param
    %12 = transform.param.constant [1 : i32] -> !transform.any_param
    // CHECK: transform.num_associations %v :
    %13 = transform.num_associations %v : (!value) -> !i64
    // CHECK: transform.annotate %h "tag" = %p : !transform.any_op, !transform.param<i64>
    transform.annotate %h "tag" = %p : !op, !i64
    // CHECK: transform.debug.emit_remark_at %v, "here" : !transform.any_value
    transform.debug.emit_remark_at %v, "here" : !value
    // CHECK: transform.debug.emit_param_as_remark %p, "size" at %h :
    transform.debug.emit_param_as_remark %p, "size" at %h : !i64, !op
    // CHECK: transform.print {name = "now"}
    transform.print {name = "now"}
    // CHECK: transform.verify %h :
    transform.verify %h : !op
    transform.yield
  }

  transform.named_sequence @cleanup(%h: !op, %p: !i64) {
    // CHECK: transform.apply_cse to %h :
    transform.apply_cse to %h : !op
    // CHECK: transform.apply_dce to %h :
    transform.apply_dce to %h : !op
    // CHECK: transform.apply_licm to %h :
    transform.apply_licm to %h : !op
    // CHECK: transform.apply_patterns to %h {
    // CHECK-NEXT: transform.apply_patterns.canonicalization
    // CHECK-NEXT: } {apply_cse} : !transform.any_op
    transform.apply_patterns to %h {
      transform.apply_patterns.canonicalization
    } {apply_cse} : !op
    transform.apply_patterns to %h {} {max_iterations = 3} : !op
    // CHECK: transform.apply_registered_pass "p" with options = {"a" = true, "b" = [%p, 2 : i64]} to %h :
    %0 = transform.apply_registered_pass "p" with options = {a = true, "b" = [%p, 2]} to %h : (!op, !i64) -> !op
    // CHECK: transform.apply_registered_pass "q" to %{{.*}} :
    %1 = transform.apply_registered_pass "q" to %0 : (!op) -> !op
    transform.yield
  }

  // CHECK: transform.with_pdl_patterns {
  transform.with_pdl_patterns {
  ^bb0(%root: !op):
    pdl.pattern @p : benefit(1) {
      %0 = operation "a.b"
      rewrite %0 with "transform.dialect"
    }
    sequence %root : !op failures(propagate) {
    ^bb0(%h: !op):
      // CHECK: transform.pdl_match @p in %h :
      %0 = pdl_match @p in %h : (!op) -> !op
    }
  }

  transform.named_sequence @testing(%h: !op) {
    // CHECK: transform.test_transform_op "a"
    transform.test_transform_op "a"
    transform.test_consume_operand %h, %h {allow_repeated_handles} : !op, !op
    transform.test_consume_operand_each %h : !op
    transform.test_mixed_success_and_silenceable %h : !op
    transform.test_consume_operand_of_op_kind_or_fail %h, "a.b" : !op
    transform.test_succeed_if_operand_of_op_kind %h, "a.b" : !op
    transform.test_emit_remark_and_erase_operand %h, "a" {fail_after_erase} : !op
    %0 = transform.test_produce_self_handle_or_forward_operand %h : (!op) -> !transform.test_dialect_op
    %1 = transform.test_copy_payload %h : (!op) -> !op
    %2 = transform.test_reverse_payload_ops %h : (!op) -> !op
    %3 = transform.test_produce_value_handle_to_self_operand %h : (!op) -> !value
    %4 = transform.test_produce_value_handle_to_result %h, 0 : (!op) -> !value
    %5 = transform.test_produce_value_handle_to_argument_of_parent_block %h, 1 : (!op) -> !value
    %6 = transform.test_produce_empty_payload : !op
    %7 = transform.test_produce_param (1 : i32) : !transform.test_dialect_param
    // CHECK: transform.test_add_to_param %{{.*}}, 2
    %8 = transform.test_add_to_param %7, 2
    %9 = transform.test_produce_param_with_number_of_test_ops %h : !op
    transform.yield
  }
}
