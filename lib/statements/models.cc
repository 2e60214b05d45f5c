// The statements about models and registered functions.

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "files/byte_source.h"
#include "files/url.h"
#include "functions/builtins.h"
#include "functions/models/model_acceptance.h"
#include "functions/models/servers/chat_server.h"
#include "media/subtitles/text_encoding.h"
#include "model/model_file.h"
#include "model/package.h"
#include "sql/location.h"
#include "sql/printer.h"
#include "statements/calibration.h"
#include "statements/statements.h"

namespace viva {
namespace {

constexpr std::int64_t kLargestLabelFile = 16 << 20;

absl::StatusOr<Value> ReadLabelFile(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, OpenFile(path));
  if (file->stamp().size > kLargestLabelFile) return QueryError("it is too large");
  std::string bytes(file->stamp().size, '\0');
  RETURN_IF_ERROR(file->Read(0, bytes).status());
  ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes, DetectEncoding(bytes)));
  Value::List labels;
  for (const std::string_view line : absl::StrSplit(
           absl::StripPrefix(text, "\ufeff"), absl::ByAnyChar("\r\n"), absl::SkipWhitespace()))
    labels.emplace_back(absl::StripAsciiWhitespace(line));
  return labels;
}

// What follows WITH in CREATE MODEL, as ModelSource holds it. A file of labels is read now, so that
// the model does not change with it.
absl::StatusOr<std::string> BindModelOptions(std::span<const Expr> options,
                                             const BindContext& bind_context) {
  ModelOptions values;
  for (const Expr& option : options) {
    const std::string& name = NodeOf(option).argument_name;
    ASSIGN_OR_RETURN(const ExprPtr expr, Binder(bind_context, {}, {}).Bind(option));
    if (name.empty() || !expr->is_constant())
      return At(QueryError("an option is written name => constant"), NodeOf(option).position);
    Value& value = values.emplace_back(name, expr->value()).second;
    if (!absl::EqualsIgnoreCase(name, "labels") || !value.Is<std::string>()) continue;
    const absl::StatusOr<Value> labels = ReadLabelFile(value.ToString());
    if (!labels.ok())
      return QueryError("cannot read the labels in ", value.ToString(), ": ",
                        labels.status().message());
    value = *labels;
  }
  return WriteModelOptions(values);
}

// No error shows its place in the SQL, since that line may hold a key.
absl::StatusOr<ModelEntry> BindServerModel(const statement::CreateModel& create) {
  const BindContext bind_context{Builtins()};
  ModelOptions values;
  for (const Expr& option : create.options) {
    const std::string& name = NodeOf(option).argument_name;
    const absl::StatusOr<ExprPtr> expr = Binder(bind_context, {}, {}).Bind(option);
    if (name.empty() || !expr.ok() || !(*expr)->is_constant())
      return QueryError("an option is written name => constant, with any text in single quotes");
    values.emplace_back(name, (*expr)->value());
  }
  ASSIGN_OR_RETURN(ModelEntry model, DescribeServerModel(create.source, values));
  model.name = create.model.text;
  return model;
}

// A new key, limit or price changes no answer, so it also holds for the built-ins that were set to
// the model. Those keep the old model if its version changes, as they do with any other.
absl::Status PutServerModel(const Catalog& catalog, ModelEntry model, CatalogEdit& edit) {
  RETURN_IF_ERROR(PutModel(catalog, model, edit));
  const ModelEntry* old = FindNamed(catalog.models, model.name);
  if (!old || old->version != model.version || BuiltinServedBy(*old)) return absl::OkStatus();
  for (const ModelEntry& other : catalog.models) {
    if (!BuiltinServedBy(other) || other.version != old->version || other.options != old->options)
      continue;
    model.name = other.name;
    RETURN_IF_ERROR(PutModel(catalog, model, edit));
  }
  return absl::OkStatus();
}

// The model that stands in the way of a new one. A default that was recorded for a
// built-in which yields its name does not.
const ModelEntry* ModelInTheWay(const Catalog& catalog, const statement::CreateModel& create) {
  const ModelEntry* old = FindNamed(catalog.models, create.model.text);
  const ModelBuiltin* builtin =
      old && YieldsToAnyModel(old->name) ? BuiltinServedBy(*old) : nullptr;
  const bool yields = builtin && old->source != create.source &&
                      std::ranges::count(builtin->defaults, old->source, &ModelSource::source) > 0;
  return yields ? nullptr : old;
}

}  // namespace

absl::Status DropFunction(Session& session, const Name& function, bool if_exists) {
  RETURN_IF_ERROR(
      session.ChangeCatalog("drop function", [&](const Catalog& newest, CatalogEdit& edit) {
        const auto old = newest.functions.find(function.text);
        if (old != newest.functions.end()) edit.Remove(old->second.id);
        if (old != newest.functions.end() || if_exists) return absl::OkStatus();
        std::vector<std::string> known;
        for (const auto& [name, entry] : newest.functions) known.push_back(name);
        return At(UnknownName("registered function", function.text, known), function.position);
      }));
  session.functions().Unregister(function.text);
  return absl::OkStatus();
}

// Only a calibration has something to report.
static absl::Status AddModelToCatalog(Session& session, const statement::CreateModel& create,
                                      std::optional<Result>& report) {
  const std::string& name = create.model.text;
  const auto check_name = [&](const Catalog& catalog) -> absl::Status {
    RETURN_IF_ERROR(CheckFunctionName(name));
    const bool is_for_models = FindNamed(ModelBuiltins(), name) || YieldsToAnyModel(name) ||
                               FindNamed(catalog.models, name);
    if (catalog.functions.contains(name) ||
        (!is_for_models && session.functions().RegistryFor(catalog).contains(name)))
      return QueryError("there is already a function ", name);
    if (create.or_replace || !ModelInTheWay(catalog, create)) return absl::OkStatus();
    return QueryError("there is already a model ", name, "; CREATE OR REPLACE MODEL replaces it");
  };
  if (IsServerSource(create.source)) {
    ASSIGN_OR_RETURN(const ModelEntry model, BindServerModel(create));
    Accept(model);  // What the user wrote, and never the server that an older entry names.
    return session.ChangeCatalog("create model", [&](const Catalog& newest, CatalogEdit& edit) {
      if (create.if_not_exists && ModelInTheWay(newest, create)) return absl::OkStatus();
      RETURN_IF_ERROR(check_name(newest));
      return PutServerModel(newest, model, edit);
    });
  }
  ASSIGN_OR_RETURN(const auto before, session.catalog());
  if (const ModelEntry* old = ModelInTheWay(*before, create); old && create.if_not_exists) {
    if (ParseModelSource(create.source).value_or(ModelSource()).source == old->source) Accept(*old);
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(At(check_name(*before), create.model.position));
  ASSIGN_OR_RETURN(ModelSource source, ParseModelSource(create.source));
  std::vector<Expr> options = create.options;
  ASSIGN_OR_RETURN(const std::optional<Name> footage, TakeCalibrationTable(options));
  ASSIGN_OR_RETURN(source.options, BindModelOptions(options, {Builtins()}));
  if (!source.options.empty() && IsUrl(source.source))
    return QueryError("a model from the hub takes no options but calibrate");
  ASSIGN_OR_RETURN(ModelEntry model,
                   footage ? CalibrateModel(session, name, source, *footage, report)
                           : session.functions().library().Choose(std::span(&source, 1)));
  model.name = name;
  Accept(model);
  if (std::error_code error; std::filesystem::is_regular_file(source.source, error)) {
    // Only loading a bare model file tells whether it fits its task.
    ASSIGN_OR_RETURN(const std::shared_ptr<Function> function,
                     ModelFunctionFor(model, session.functions().library()));
    RETURN_IF_ERROR(function->Prepare());
  }
  return session.ChangeCatalog("create model", [&](const Catalog& newest, CatalogEdit& edit) {
    if (create.if_not_exists && ModelInTheWay(newest, create)) return absl::OkStatus();
    RETURN_IF_ERROR(check_name(newest));
    return PutModel(newest, model, edit);
  });
}

absl::StatusOr<Result> CreateModel(Session& session, const statement::CreateModel& create) {
  std::optional<Result> report;
  RETURN_IF_ERROR(AddModelToCatalog(session, create, report));
  return report ? *std::move(report) : MakeResult({}, {});
}

absl::Status DropModel(Session& session, const Name& name, bool if_exists) {
  return session.ChangeCatalog("drop model", [&](const Catalog& newest, CatalogEdit& edit) {
    const ModelEntry* model = FindNamed(newest.models, name.text);
    if (model) edit.Remove(model->id);
    if (model || if_exists) return absl::OkStatus();
    return At(UnknownNameAmong("model", name.text, newest.models), name.position);
  });
}

absl::Status SetModel(Session& session, const Name& built_in, const Name& model_name) {
  if (!FindNamed(ModelBuiltins(), built_in.text)) {
    return At(UnknownNameAmong("built-in with a model called", built_in.text, ModelBuiltins()),
              built_in.position);
  }
  return session.ChangeCatalog("set model", [&](const Catalog& newest, CatalogEdit& edit) {
    const ModelEntry* found = FindNamed(newest.models, model_name.text);
    if (!found)
      return At(UnknownNameAmong("model", model_name.text, newest.models), model_name.position);
    if (newest.functions.contains(built_in.text)) {
      return QueryError("a registered function stands in for ", built_in.text,
                        "; DROP FUNCTION removes it");
    }
    if (const ModelEntry* own = FindNamed(newest.models, built_in.text);
        own && !BuiltinServedBy(*own)) {
      return QueryError("a model for ", own->task, " stands in for ", built_in.text,
                        "; DROP MODEL removes it");
    }
    ModelEntry model = *found;
    model.name = built_in.text;
    if (!BuiltinServedBy(model)) {
      return At(QueryError(built_in.text, " needs a model for ",
                           FindNamed(ModelBuiltins(), built_in.text)->task,
                           ", but this one is for ", model.task),
                model_name.position);
    }
    return At(PutModel(newest, model, edit), model_name.position);
  });
}

absl::Status AcceptModel(Session& session, const Name& name) {
  // This takes the model that SHOW MODELS lists, or else the newest dropped one of that name, which
  // AT can still reach.
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(std::vector<ModelEntry> models, session.store().catalog.EveryModel());
  std::ranges::reverse(models);
  models.insert(models.begin(), catalog->models.begin(), catalog->models.end());
  const ModelEntry* model = FindNamed(models, name.text);
  if (!model) return At(UnknownNameAmong("model", name.text, models), name.position);
  Accept(*model);
  return absl::OkStatus();
}

static absl::StatusOr<Result> ShowModels(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  std::vector<std::vector<Value>> rows;
  for (const ModelEntry& model : catalog->models) {
    const bool is_served = IsServerSource(model.source);
    const std::string runtime =
        is_served ? ChatServerOf(model).value_or(ChatServer()).Destination() : model.runtime;
    rows.push_back({model.name, model.task, model.source, model.version,
                    is_served ? Value() : PackageFolder(model.source).string(),
                    runtime.empty() ? Value() : runtime});
  }
  const Type text = Type::Text();
  return MakeResult({{"name", text},
                     {"task", text},
                     {"source", text},
                     {"version", text},
                     {"folder", text},
                     {"runtime", text}},
                    rows);
}

static absl::StatusOr<Result> ShowDefaultModels(Session&) {
  std::vector<std::vector<Value>> rows;
  for (const ModelBuiltin& builtin : ModelBuiltins()) {
    for (const auto& [source, revision, options] : builtin.defaults) {
      const std::filesystem::path folder = PackageFolder(source);
      rows.push_back({builtin.name, source, revision.empty() ? Value() : revision, folder.string(),
                      ModelPackage::ExistsAt(folder)});
    }
  }
  const Type text = Type::Text();
  return MakeResult({{"built_in", text},
                     {"source", text},
                     {"revision", text},
                     {"folder", text},
                     {"on_disk", Type::Boolean()}},
                    rows);
}

static absl::StatusOr<Result> ShowFunctions(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  const BindContext bind_context = session.BindContextFor(*catalog);
  std::vector<std::vector<Value>> rows;
  for (const auto& [name, binding] : bind_context.registry) {
    // Names that need quotes are those of operators and internal functions.
    if (Identifier(name) == name || catalog->functions.contains(name)) rows.push_back({name});
  }
  return MakeResult({{"name", Type::Text()}}, rows);
}

const bool kShowModels = RegisterStatement("SHOW MODELS", ShowModels);
const bool kShowDefaultModels = RegisterStatement("SHOW DEFAULT MODELS", ShowDefaultModels);
const bool kShowFunctions = RegisterStatement("SHOW FUNCTIONS", ShowFunctions);
const bool kCreateModel =
    RegisterStatement({"CREATE MODEL", "CREATE OR REPLACE MODEL"}, [](const StatementParser& in) {
      const bool if_not_exists = in.tokens.Accept("IF NOT EXISTS");
      const Name name = in.tokens.ExpectName("a name");
      in.tokens.Expect("FROM");
      statement::CreateModel create{name,
                                    in.ParseText("'hf://owner/name', a folder or a file").text,
                                    in.or_replace, if_not_exists};
      if (in.tokens.Accept("WITH")) {
        in.tokens.Expect("(");
        do {
          create.options.push_back(in.query.ParseArgument());
        } while (in.tokens.Accept(","));
        in.tokens.Expect(")");
      }
      return Defer(CreateModel, create);
    });
const bool kAcceptModel = RegisterStatement({"ACCEPT MODEL"}, [](const StatementParser& in) {
  return Defer(AcceptModel, in.tokens.ExpectName("the name of a model"));
});
const bool kSetModel = RegisterStatement({"SET MODEL FOR"}, [](const StatementParser& in) {
  const Name built_in = in.tokens.ExpectName("the name of a built-in");
  in.tokens.Expect("=");
  return Defer(SetModel, built_in, in.tokens.ExpectName("the name of a model"));
});
const bool kDropModel = RegisterDrop("DROP MODEL", DropModel);
const bool kDropFunction = RegisterDrop("DROP FUNCTION", DropFunction);

}  // namespace viva
