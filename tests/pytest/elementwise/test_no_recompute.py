"""With `no-recompute`, fusion leaves a producer whose elements would be computed more than once."""

import pytest

from tests.helpers import assert_keeps_values
from tests.networks import Network


def chain(net):
    return net.relu(net.relu(net.argument(3, 4)))


def under_a_broadcast(net):
    return net.add(net.argument(3, 4), net.relu(net.argument(4)), "b")


def before_a_product(net):
    return net.dense(net.relu(net.argument(2, 3, 4)), 5)


def shared_copy(net):
    turned = net.transpose(net.argument(2, 4, 3), 0, 2, 1)
    return net.dense(turned, 4, init=net.relu(turned))


@pytest.mark.parametrize(
    ("build", "left"), [(chain, 1), (under_a_broadcast, 2), (before_a_product, 2), (shared_copy, 2)]
)
def test_ops_that_are_left(build, left):
    net, pipeline = Network("i32"), "linalg-fuse-elementwise-ops{fuse-named no-recompute}"
    fused = assert_keeps_values(net.text(build(net)), pipeline, exact=True)
    assert sum(op.name in ("linalg.generic", "linalg.transpose") for op in fused.walk()) == left
