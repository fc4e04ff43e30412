"""A mypy plugin that checks keywords annotated as `**changes: FieldOf[SomeModel]`.

Python's types cannot say "any of this class's fields". So where a function, or a model's method,
has such a parameter, calls see an optional keyword parameter for each field in its place.
"""

from collections.abc import Callable

from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import ARG_NAMED_OPT, TypeInfo, Var
from mypy.plugin import AttributeContext, FunctionSigContext, MethodSigContext, Plugin
from mypy.types import CallableType, Instance, Type, TypeVarType, get_proper_type

_MODEL = "app.domain.model.Model"
_FIELD_OF = "app.domain.model.FieldOf"


class FieldsPlugin(Plugin):
    def get_function_signature_hook(
        self, fullname: str
    ) -> Callable[[FunctionSigContext], CallableType] | None:
        # A nested function's name has no module.
        return _signature if fullname.startswith("app.") or "." not in fullname else None

    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[MethodSigContext], CallableType] | None:
        symbol = self.lookup_fully_qualified(fullname.rpartition(".")[0])
        owner = symbol.node if symbol else None
        return _signature if isinstance(owner, TypeInfo) and owner.has_base(_MODEL) else None

    # mypy calls no signature hook when the receiver's type is a variable, such as Self.
    def get_attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        return _attribute if fullname.endswith((".but", ".of")) else None

    get_class_attribute_hook = get_attribute_hook


def _signature(context: FunctionSigContext | MethodSigContext) -> CallableType:
    return _with_fields(context.default_signature)


def _attribute(context: AttributeContext) -> Type:
    found = get_proper_type(context.default_attr_type)
    return _with_fields(found) if isinstance(found, CallableType) else context.default_attr_type


def _with_fields(function: CallableType) -> CallableType:
    marker = get_proper_type(function.arg_types[-1]) if function.is_kw_arg else None
    if not isinstance(marker, Instance) or marker.type.fullname != _FIELD_OF:
        return function
    model = get_proper_type(marker.args[0])
    if isinstance(model, TypeVarType):
        model = get_proper_type(model.upper_bound)
    if not isinstance(model, Instance):
        return function
    fields = {n: type_ for n, type_ in _fields(model).items() if n not in function.arg_names[:-1]}
    return function.copy_modified(
        arg_names=[*function.arg_names[:-1], *fields],
        arg_types=[*function.arg_types[:-1], *fields.values()],
        arg_kinds=[*function.arg_kinds[:-1], *[ARG_NAMED_OPT] * len(fields)],
    )


def _fields(model: Instance) -> dict[str, Type]:
    fields = {}
    for base in reversed(model.type.mro):
        for name, symbol in base.names.items() if base.has_base(_MODEL) else ():
            field = symbol.node
            if not isinstance(field, Var) or field.is_classvar or field.is_inferred:
                continue
            if field.type and not name.startswith("_"):
                owner = map_instance_to_supertype(model, base)
                fields[name] = expand_type_by_instance(field.type, owner)
    return fields


def plugin(version: str) -> type[Plugin]:
    return FieldsPlugin
