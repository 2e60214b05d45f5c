#include "core/column_builder.h"

#include <algorithm>
#include <utility>

#include "core/detection.h"
#include "core/overloaded.h"
#include "core/times.h"
#include "core/values.h"

namespace viva {
namespace {

template <typename T>
void Extend(std::vector<T>& to, const std::vector<T>& from, std::size_t begin, std::size_t end) {
  if (!from.empty()) to.insert(to.end(), from.data() + begin, from.data() + end);
}

}  // namespace

ColumnBuilder::ColumnBuilder(const Type& type) : data_{.type = type} {
  if (type.is_list()) data_.offsets.push_back(0);
  for (const Field& field : type.fields()) children_.emplace_back(field.type);
}

void ColumnBuilder::Append(const Value& value) {
  const auto append_list = [&](const auto& list) {
    for (const auto& element : list) children_[0].Append(element);
    data_.offsets.push_back(children_[0].size());
  };
  std::visit(
      Overloaded{
          [&](std::monostate) { AppendNull(); },
          [&](const Image&) { AppendNull(); },  // Pixels and samples never enter a column.
          [&](const Audio&) { AppendNull(); },
          [&](bool truth) { data_.bools.push_back(truth); },
          [&](std::int64_t number) { data_.ints.push_back(number); },
          [&](double number) { data_.doubles.push_back(number); },
          [&](const std::string& text) { data_.codes.push_back(CodeOf(text)); },
          [&](absl::CivilDay day) { data_.ints.push_back(day - kEpoch); },
          [&](absl::Time time) { data_.ints.push_back(absl::ToUnixMicros(time)); },
          [&](LocalTime time) {
            data_.ints.push_back(absl::ToUnixMicros(Resolve(time, absl::UTCTimeZone())));
          },
          [&](Interval span) { AppendFields({span.months, span.days, span.microseconds}); },
          [&](const FrameRef& frame) {
            if (children_.empty()) return data_.ints.push_back(ToHandle(frame));
            AppendFields({frame, frame.edits});
          },
          [&](AudioRef sound) { AppendFields({sound.video_id, sound.start, sound.length}); },
          [&](const Value::List& list) { append_list(list); },
          [&](const Value::Vector& vector) { append_list(vector); },
          [&](const Value::Struct& members) { AppendFields(members.values); },
          [&](const Window& window) { AppendFields({window.video, window.start, window.end}); },
          [&](const Detection& found) {
            children_[kLabelField].Append(found.label);
            children_[kScoreField].Append(found.score);
            children_[kBoxField].Append(BoxStructOf(found.box));
            for (std::size_t i = kFirstOptionalField; i < children_.size(); ++i)
              children_[i].Append(DeclarationOf(data_.type.fields()[i]).get(found));
          },
      },
      value.variant());
  data_.valid.push_back(!value.is_null() && !value.Is<Image>() && !value.Is<Audio>());
  ++data_.size;
}

void ColumnBuilder::AppendNull() {
  switch (LayoutOf(data_.type)) {
    case Layout::kBool: data_.bools.push_back(0); break;
    case Layout::kInt: data_.ints.push_back(0); break;
    case Layout::kDouble: data_.doubles.push_back(0); break;
    case Layout::kText: data_.codes.push_back(0); break;
    case Layout::kList: data_.offsets.push_back(data_.offsets.back()); break;
    case Layout::kStruct: AppendFields(std::vector<Value>(children_.size())); break;
  }
}

void ColumnBuilder::AppendFields(const std::vector<Value>& fields) {
  for (std::size_t i = 0; i < children_.size(); ++i) children_[i].Append(fields[i]);
}

void ColumnBuilder::Append(const Column& column, std::size_t begin, std::size_t end) {
  const Column::Data& from = column.data();
  data_.size += end - begin;
  Extend(data_.valid, from.valid, begin, end);
  data_.valid.resize(data_.size, 1);
  Extend(data_.bools, from.bools, begin, end);
  Extend(data_.ints, from.ints, begin, end);
  Extend(data_.doubles, from.doubles, begin, end);
  if (from.dictionary && from.dictionary->size() < end - begin) {
    std::vector<std::uint32_t> recoded;
    for (const std::string& text : *from.dictionary) recoded.push_back(CodeOf(text));
    data_.codes.resize(data_.size);
    std::transform(from.codes.data() + begin, from.codes.data() + end,
                   data_.codes.data() + data_.size - (end - begin),
                   [&](std::uint32_t code) { return recoded[code]; });
  } else if (from.dictionary) {
    for (auto row = begin; row < end; ++row) data_.codes.push_back(CodeOf(column.Text(row)));
  }
  if (data_.type.is_list()) {
    const std::uint32_t shift = data_.offsets.back() - from.offsets[begin];
    Extend(data_.offsets, from.offsets, begin + 1, end + 1);
    for (std::uint32_t& offset : std::span(data_.offsets).last(end - begin)) offset += shift;
    begin = from.offsets[begin];
    end = from.offsets[end];
  }
  for (std::size_t i = 0; i < children_.size(); ++i)
    children_[i].Append(column.child(i), begin, end);
}

std::uint32_t ColumnBuilder::CodeOf(std::string_view text) {
  const auto [entry, is_new] = code_of_.try_emplace(text, dictionary_.size());
  if (is_new) dictionary_.emplace_back(text);
  return entry->second;
}

Column ColumnBuilder::Finish() && {
  // If any appended column was pruned, so is the result.
  if (data_.doubles.size() < data_.size) data_.doubles = {};
  if (data_.bools.size() < data_.size) data_.bools = {};
  if (std::ranges::find(data_.valid, 0) == data_.valid.end()) data_.valid = {};
  if (LayoutOf(data_.type) == Layout::kText) {
    if (dictionary_.empty()) dictionary_.emplace_back();
    data_.dictionary = std::make_shared<const Dictionary>(std::move(dictionary_));
  }
  for (ColumnBuilder& child : children_) data_.children.push_back(std::move(child).Finish());
  return Column(std::move(data_));
}

}  // namespace viva
