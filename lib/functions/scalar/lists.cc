#include "functions/scalar/lists.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <numeric>

#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"

namespace viva {
namespace {

// A struct of two copies of a column doubles the size of its type, which expression ids spell out.
constexpr std::size_t kMaxStructFields = 4000;
constexpr std::size_t kMaxListElements = std::size_t{1} << 20;

Column Lengths(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  const Column lists = args[0].Broadcast(size);
  const std::vector<std::uint32_t>& offsets = lists.data().offsets;
  std::vector<std::int64_t> lengths(size);
  std::transform(offsets.begin() + 1, offsets.end(), offsets.begin(), lengths.begin(),
                 std::minus());
  return Column({.type = Type::BigInt(),
                 .size = size,
                 .valid = lists.data().valid,
                 .ints = std::move(lengths)});
}

absl::StatusOr<ExprPtr> BindLen(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 1, 1));
  if (site.args[0]->type.is_list())
    return ScalarExpr("len", Type::BigInt(), site.args, Lengths, Detail::kLabel);
  return Overloads({[](std::string_view text) {
    return std::int64_t{
        std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; })};
  }})(site);
}

Column Elements(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  const Column& lists = args[0];
  const Operand<std::int64_t> places(args[1]);
  ColumnBuilder out(lists.type().element());
  for (std::size_t row = 0; row < size; ++row) {
    const std::int64_t begin = lists.data().offsets[RowIn(lists, row)];
    const std::int64_t length = lists.data().offsets[RowIn(lists, row) + 1] - begin;
    const std::int64_t place = places[row] < 0 ? length + places[row] : places[row] - 1;
    if (args[1].IsNull(RowIn(args[1], row)) || place < 0 || place >= length) {
      out.Append(Value());
    } else {
      out.Append(lists.child(0), begin + place, begin + place + 1);
    }
  }
  return std::move(out).Finish();
}

absl::StatusOr<ExprPtr> BindElement(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  const ExprPtr& list = site.args[0];
  if (list->type.is_struct()) return Apply(".", site.args);
  if (!list->type.is_list()) return WrongTypes(site);
  ASSIGN_OR_RETURN(const ExprPtr place, Coerce(site.args[1], Type::BigInt()));
  return ScalarExpr("list_extract", list->type.element(), {list, place}, Elements, Detail::kLabel);
}

// The second argument is the member's name.
absl::StatusOr<ExprPtr> BindField(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  const ExprPtr& parent = site.args[0];
  if (!site.args[1]->is_constant()) return QueryError("the name of a field must be a constant");
  const std::string name = site.args[1]->value().ToString();
  if (!parent->type.is_struct()) {
    return QueryError(
        parent->type.ToString(), " has no fields",
        parent->type.is_list() ? absl::StrCat("; pick an element first, as in x[1].", name) : "");
  }
  const std::span<const Field> fields = parent->type.fields();
  const Field* field = FindNamed(fields, name);
  if (!field) return UnknownNameAmong("field", name, fields);
  return FieldExpr(parent, field - fields.data());
}

absl::StatusOr<ExprPtr> BindListValue(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 0, kAnyNumber));
  ExprList elements = site.args;
  ASSIGN_OR_RETURN(const Type element, Unify(elements, site.zone));
  const Type type = Type::List(element);
  return ScalarExpr("list_value", type, elements,
                    [type](std::span<const Column> args, std::size_t size, Faults& faults) {
                      return MakeLists(type, args, size, faults, false);
                    });
}

std::size_t FieldsWithin(const Type& type) {
  std::size_t count = 0;
  for (const Field& field : type.fields()) count += 1 + FieldsWithin(field.type);
  return count;
}

// The arguments are names and values in turn.
absl::StatusOr<ExprPtr> BindStruct(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, kAnyNumber));
  std::vector<Field> fields;
  ExprList values;
  std::size_t all_fields = 0;
  for (std::size_t i = 0; i < site.args.size(); i += 2) {
    if (i + 1 == site.args.size() || !site.args[i]->is_constant())
      return QueryError("write a struct as {'name': value}");
    const std::string name = site.args[i]->value().ToString();
    RETURN_IF_ERROR(CheckName("field", name));
    if (FindNamed(fields, name)) return QueryError("a struct has two fields called ", name);
    fields.push_back({name, values.emplace_back(site.args[i + 1])->type});
    all_fields += 1 + FieldsWithin(fields.back().type);
    if (all_fields > kMaxStructFields)
      return QueryError("a struct has over ", kMaxStructFields, " fields, with those within them");
  }
  const Type type = Type::Struct(std::move(fields));
  return ScalarExpr("struct", type, values,
                    [type](std::span<const Column> args, std::size_t size, Faults&) {
                      std::vector<Column> members;
                      for (const Column& arg : args) members.push_back(arg.Broadcast(size));
                      return Column::Struct(type, std::move(members));
                    });
}

}  // namespace

std::vector<std::uint32_t> CountBefore(const Column& lists, std::span<const std::uint8_t> flags) {
  // A prefix sum avoids a loop for each list, whose exit is often mispredicted.
  const auto running =
      std::make_unique_for_overwrite<std::uint32_t[]>(flags.size() + 1);  // NOLINT(*-c-arrays)
  running[0] = 0;
  std::inclusive_scan(flags.begin(), flags.end(), running.get() + 1, std::plus(), std::uint32_t{0});
  std::vector<std::uint32_t> counts = lists.data().offsets;
  for (std::uint32_t& count : counts) count = running[count];
  return counts;
}

Column KeepElements(const Column& lists, std::span<const std::uint8_t> flags) {
  return Column({.type = lists.type(),
                 .size = lists.size(),
                 .valid = lists.data().valid,
                 .offsets = CountBefore(lists, flags),
                 .children = {lists.child(0).Take(RowsWhere(flags))}});
}

Column MakeLists(const Type& type, std::span<const Column> args, std::size_t size, Faults& faults,
                 bool flatten) {
  constexpr std::size_t kLongList = 1000;
  ColumnBuilder elements(type.element());
  std::vector<std::uint32_t> offsets = {0};
  InterruptCounter check_interrupt;
  for (std::size_t row = 0; row < size; ++row) {
    std::size_t count = flatten ? 0 : args.size();
    for (const Column& arg : args) count += ElementsIn(arg, RowIn(arg, row), RowIn(arg, row) + 1);
    if (count > kMaxListElements)
      faults.Set(row, QueryError("a list grows past the limit of 2^20 elements"));
    check_interrupt();
    if (count > kLongList) CheckInterrupt();
    for (const Column& arg : args) {
      if (faults.Has(row)) break;
      const std::size_t own = RowIn(arg, row);
      if (!flatten) {
        elements.Append(arg, own, own + 1);
      } else if (!arg.IsNull(own)) {
        elements.Append(arg.child(0), arg.data().offsets[own], arg.data().offsets[own + 1]);
      }
    }
    offsets.push_back(elements.size());
  }
  return Column({.type = type,
                 .size = size,
                 .offsets = std::move(offsets),
                 .children = {std::move(elements).Finish()}});
}

void AddLists(Registry& registry) {
  registry["len"] = registry["length"] = WithRange(FunctionTraits::Range::kNonNegative, BindLen);
  registry["[]"] = registry["list_extract"] = BindElement;
  registry["."] = BindField;
  registry["STRUCT"] = BindStruct;
  registry["list_value"] = registry["VALUES COLUMN"] = BindListValue;
}

}  // namespace viva
