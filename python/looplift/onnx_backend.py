"""ONNX's standard backend interface, as `onnx.backend.base.Backend` describes it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from ._native import Model, load

Inputs = Mapping[str, Any] | Sequence[Any] | np.ndarray


class Prepared(BackendRep):
    """A model that is ready to run."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._outputs = namedtupledict("Outputs", model.output_names)

    def run(self, inputs: Inputs, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name, for inputs given by name or in order."""
        if not isinstance(inputs, Mapping):
            names = self.model.input_names
            values = [inputs] if isinstance(inputs, np.ndarray) else inputs
            if len(values) > len(names):
                raise ValueError(f"{len(values)} inputs were given, but the model takes {names}")
            inputs = dict(zip(names, values, strict=False))
        return self._outputs(*self.model.run(inputs))


class LoopliftBackend(Backend):
    """Compiles ONNX models for the CPU."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether `device` is the CPU."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> Prepared:
        """Reads `model`, or raises `CompileError`."""
        if not cls.supports_device(device):
            raise ValueError(f"looplift runs on the CPU, not on {device!r}")
        return Prepared(load(model.SerializeToString(), kwargs.get("verbose", False)))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Inputs,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """The outputs of one node, in the opset `opset_version` or else the newest."""
        names = [name for name in node.input if name]
        feeds = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        ports = [
            [onnx.ValueInfoProto(name=name) for name in side if name]
            for side in (feeds, node.output)
        ]
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], node.op_type, ports[0], ports[1]),
            opset_imports=[onnx.helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device).run(feeds)


is_compatible = LoopliftBackend.is_compatible
prepare = LoopliftBackend.prepare
run_model = LoopliftBackend.run_model
run_node = LoopliftBackend.run_node
supports_device = LoopliftBackend.supports_device
