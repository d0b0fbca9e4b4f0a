"""One class for each operator. Every evaluator looks it up here, and none has a default."""

from collections.abc import Mapping

from rncproof.network.model import Activation, GateKind
from rncproof.network.operators.activation import ActivationOperator
from rncproof.network.operators.gate import GateOperator
from rncproof.network.operators.linear import Linear
from rncproof.network.operators.mix import Mix
from rncproof.network.operators.product import Product
from rncproof.network.operators.relu import Relu
from rncproof.network.operators.sigmoid import Sigmoid
from rncproof.network.operators.tanh import Tanh

ACTIVATIONS: Mapping[Activation, ActivationOperator] = {
    operator.name: operator for operator in (Linear(), Relu(), Sigmoid(), Tanh())
}
GATES: Mapping[GateKind, GateOperator] = {
    operator.name: operator for operator in (Mix(), Product())
}
