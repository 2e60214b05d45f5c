#include "functions/coercion.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/images.h"
#include "core/status.h"

namespace viva {
namespace {

bool IsTextConstant(const Term& term) {
  return term.is_constant() && term.type == Type::Text() && !term.constant.IsNull(0);
}

std::string TypesOf(const Terms& terms) {
  return absl::StrJoin(
      terms, " and ", [](std::string* out, const TermPtr& term) { *out += term->type.ToString(); });
}

Kernel Widen(const Type& from, const Type& to, absl::TimeZone zone) {
  if (from == Type::BigInt() && to == Type::Double()) {
    return Overload([](std::int64_t number) { return static_cast<double>(number); }).kernel;
  }
  return ByValue(to, [=](std::span<const Value> args) { return Conform(args[0], to, zone); });
}

}  // namespace

absl::Status CheckArguments(const CallSite& site, std::size_t least, std::size_t most) {
  if (site.distinct || site.filter)
    return QueryError("DISTINCT and FILTER are for aggregates, and ", site.name, " is none");
  if (site.has_lambda) return QueryError(site.name, " takes no lambda");
  if (!site.named.empty())
    return QueryError(site.name, " has no parameter \"", site.named.begin()->first, "\"");
  if (site.args.size() >= least && site.args.size() <= most) return absl::OkStatus();
  const std::string more = most == least        ? ""
                           : most == kAnyNumber ? " or more"
                                                : absl::StrCat(" to ", most);
  return QueryError(site.name, " takes ", least, more, most == 1 ? " argument" : " arguments",
                    ", not ", site.args.size());
}

absl::Status WrongTypes(const CallSite& site) {
  return QueryError(site.name, " cannot be applied to ", TypesOf(site.args));
}

absl::StatusOr<TermPtr> Coerce(const TermPtr& term, const Type& type, absl::TimeZone zone) {
  if (term->type == type) return term;
  if (IsImage(term->type) && IsImage(type))
    return type == Type::Image() ? term : EditedTerm(term, EditsOf(term));
  if (IsTextConstant(*term) && IsScalar(type)) {
    ASSIGN_OR_RETURN(const Value value, ParseValue(term->constant.Text(0), type, zone));
    return ConstantTerm(type, value);
  }
  const bool makes_vector =
      type == Type::Vector() && CommonType(term->type, type) == Type::List(Type::Double());
  if (CommonType(term->type, type) != type && !makes_vector) {
    return QueryError("expected ", type.ToString(), ", not ", term->type.ToString());
  }
  return ScalarTerm("to_" + type.ToString(), type, {term}, Widen(term->type, type, zone));
}

absl::StatusOr<Value> ConstantOf(const TermPtr& term, std::string_view what, const Type& type) {
  const absl::StatusOr<TermPtr> fitted = Coerce(term, type);
  if (fitted.ok() && (*fitted)->is_constant() && !(*fitted)->constant.IsNull(0))
    return (*fitted)->value();
  return QueryError(what, " must be a constant ",
                    type == Type::Double() ? "number" : type.ToString());
}

absl::StatusOr<Value> TakeOption(CallSite& site, const std::string& name, const Type& type,
                                 const Value& otherwise) {
  const auto given = site.named.extract(name);
  return given ? ConstantOf(given.mapped(), name, type) : otherwise;
}

absl::StatusOr<Type> Unify(Terms& terms, absl::TimeZone zone) {
  // A text constant takes the others' type, as in `timestamp > '2024-05-01'`.
  Type common;
  for (const TermPtr& term : terms) {
    if (IsTextConstant(*term)) continue;
    const std::optional<Type> wider = CommonType(common, term->type);
    if (!wider)
      return QueryError(common.ToString(), " and ", term->type.ToString(), " have no common type");
    common = *wider;
  }
  if (common == Type() &&
      std::ranges::any_of(terms, [](auto& term) { return IsTextConstant(*term); })) {
    common = Type::Text();
  }
  for (TermPtr& term : terms) {
    ASSIGN_OR_RETURN(term, Coerce(term, common, zone));
  }
  return common;
}

Binding Overloads(std::vector<Overload> forms) {
  return [forms = std::move(forms)](const CallSite& site) -> absl::StatusOr<TermPtr> {
    const auto arity = [](const Overload& form) { return form.parameters.size(); };
    RETURN_IF_ERROR(CheckArguments(site, arity(std::ranges::min(forms, {}, arity)),
                                   arity(std::ranges::max(forms, {}, arity))));
    const auto exact = std::ranges::find_if(forms, [&](const Overload& form) {
      return std::ranges::equal(form.parameters, site.args, {}, {}, &Term::type);
    });
    for (const Overload& form :
         std::span(exact == forms.end() ? forms.begin() : exact, forms.end())) {
      if (arity(form) != site.args.size()) continue;
      Terms args;
      for (const Type& type : form.parameters) {
        const TermPtr& given = site.args[args.size()];
        // Truth compares with numbers, but is none.
        if (given->type == Type::Boolean() && type.is_number()) break;
        const absl::StatusOr<TermPtr> arg = Coerce(given, type, site.zone);
        if (!arg.ok()) break;
        args.push_back(*arg);
      }
      if (args.size() == arity(form)) {
        return ScalarTerm(site.name, form.returns, std::move(args), PerDistinctText(form.kernel));
      }
    }
    return WrongTypes(site);
  };
}

Binding OverloadsInZone(std::function<std::vector<Overload>(absl::TimeZone)> forms) {
  return [forms = std::move(forms)](const CallSite& site) {
    return Overloads(forms(site.zone))(site);
  };
}

}  // namespace viva
