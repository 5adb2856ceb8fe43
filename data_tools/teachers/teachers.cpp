#include <unordered_map>

#include <ego/adapt/tasks/scores.hpp>
#include <ego/ops/index.hpp>
#include <ego/ops/softmax.hpp>
#include <ego/ops/unary.hpp>

#include "teachers/teachers.hpp"

namespace ego::teachers {
namespace {

using Names = std::vector<std::string>;
using adapt::ActionParts;

std::unordered_map<std::string, Index> numbered(const Names& all, const char* what, const Path& file) {
  std::unordered_map<std::string, Index> numbers;
  for (const std::string& name : all) {
    if (!numbers.emplace(name, std::ssize(numbers)).second)
      fail_in(file, "lists the ", what, " '", name, "' twice");
  }
  return numbers;
}

/// A teacher's file, with its rows as they came and its columns in the set's order.
class Outputs {
 public:
  Outputs(const Path& path, const Schema& schema)
      : path_(path), file_(load_safetensors(path)), ids_(names("ids")) {
    const Tensor<float> logits = fields_["logits"] = head("", schema.labelled() ? &schema.classes : nullptr);
    const Shape wanted =
        schema.has_target("boxes") ? Shape{adapt::kMapRows, adapt::kMapCols} : Shape{3, 3, 3};
    if ((schema.has_target("boxes") || schema.has_target("future")) && logits.shape().without(0) != wanted)
      fail_in(path, "its outputs are ", logits.shape(), ", but this set's task predicts [examples, ",
              join(wanted), "]");
    if (file_.tensors.contains("features")) fields_["features"] = flatten(values("features"), 1);

    const ActionParts parts(schema.classes);
    for (std::size_t part = 0; part < 2 && schema.labelled() && parts.present; ++part) {
      const std::string name = ActionParts::kNames[part];
      if (file_.tensors.contains(name + ".logits") || file_.tensors.contains(name + ".probabilities")) {
        fields_[name] = head(name + '.', &parts.classes[part]);
      } else {  // a verb's probability is the sum over its actions
        const Tensor<Index> owners = tensor<Index>({logits.dim(1)}, parts.of_action[part]);
        fields_[name] = floored_log(
            index_add(zeros({logits.dim(0), std::ssize(parts.classes[part])}), 1, owners, softmax(logits)));
      }
    }
  }

  const Names& ids() const { return ids_; }
  const std::map<std::string, Tensor<float>>& fields() const { return fields_; }

 private:
  static Tensor<float> floored_log(const Tensor<float>& p) { return log(clamp(p, 1e-8F)); }

  Names names(const std::string& key) const {
    if (!file_.metadata.contains(key))
      fail_in(path_, "its metadata has no '", key, "', which must be a JSON list of strings");
    const std::string place = text(path_.string(), ": ", key);
    return reading_json(place, [&] { return parse_json(file_.metadata.at(key), place).get<Names>(); });
  }

  Tensor<float> values(const std::string& key) const {
    Tensor<float> x = cast<float>(file_.tensors.at(key));
    if (x.rank() < 2 || x.dim(0) != std::ssize(ids_) || x.numel() == 0)
      fail_in(path_, "'", key, "' is ", x.shape(), ", but must have a row for each of the ", ids_.size(),
              " ids");
    const Tensor<Index> bad = nonzero(flatten(!isfinite(x)));
    if (bad.numel() > 0)
      fail_in(path_, "'", key, "' holds NaN or infinity for '", ids_[bad.at({0}) / (x.numel() / x.dim(0))],
              "'");
    return x;
  }

  /// PREFIXlogits, or the same from PREFIXprobabilities. With `classes`, PREFIXclasses names its columns.
  Tensor<float> head(const std::string& prefix, const Names* classes) const {
    const bool as_logits = file_.tensors.contains(prefix + "logits");
    if (as_logits == file_.tensors.contains(prefix + "probabilities"))
      fail_in(path_, "must have exactly one of the tensors '", prefix, "logits' and '", prefix,
              "probabilities'");
    const std::string key = prefix + (as_logits ? "logits" : "probabilities");
    Tensor<float> x = values(key);
    if (!as_logits && !all((x >= 0) & (x <= 1.001F)))
      fail_in(path_, "'", key, "' has values outside 0 to 1; if they are logits, name them so");
    if (classes == nullptr) return as_logits ? x : floored_log(x) - floored_log(1 - x);

    if (as_logits && min(x).item() >= 0 && max(abs(sum(x, -1) - 1)).item() < 1e-2)
      fail_in(path_, "each row of '", key, "' adds up to 1; if they are probabilities, name them so");
    const Names own = names(prefix + "classes");
    if (x.rank() != 2 || x.dim(1) != std::ssize(own))
      fail_in(path_, "'", key, "' is ", x.shape(), ", but must have a column for each of its ", own.size(),
              " classes");
    const auto columns = numbered(own, "class", path_);
    return index_select(
        as_logits ? x : floored_log(x), 1, generate<Index>({std::ssize(*classes)}, [&](Index i) {
          if (!columns.contains((*classes)[i]))
            fail_in(path_, "'", prefix, "classes' lacks the set's class '", (*classes)[i], "'");
          return columns.at((*classes)[i]);
        }));
  }

  Path path_;
  TensorFile file_;
  Names ids_;
  std::map<std::string, Tensor<float>> fields_;
};

/// As the built-in task that the set suits would score them.
Json scores_of(const TensorMap& outputs, const Batch& targets, const Schema& schema) {
  const auto field = [&](const char* name) { return outputs.at(name).as<float>(); };
  if (outputs.contains("verb"))
    return adapt::action_scores({field("logits"), field("verb"), field("noun")}, targets, schema);
  if (schema.labelled()) return adapt::class_scores(field("logits"), targets);
  if (schema.has_target("boxes") && schema.has_target("speaking"))
    return adapt::speaker_scores(field("logits"), targets);
  if (schema.has_target("future") && schema.has_target("present"))
    return adapt::behavior_scores(field("logits"), targets);
  return Json::object();
}

/// Each example once.
std::vector<Item> examples_of(const Loader& loader) {
  std::vector<Item> items = loader.all();
  items.resize(loader.examples());
  return items;
}

}  // namespace

Json export_examples(const Set& original) {
  const Set set = original.heard_under({{"clean"}});
  const Schema& schema = set.schema();
  Json json{{"classes", schema.classes}};
  const ActionParts parts(schema.classes);
  if (schema.labelled() && parts.present)
    json.update({{"verb.classes", parts.classes[0]}, {"noun.classes", parts.classes[1]}});
  Json examples = Json::array();
  for (const auto& [split, recordings] : set.splits()) {
    if (set.examples(split) == 0) continue;
    const Loader loader(set, split);
    for (const Item& item : examples_of(loader)) {
      const Recording& recording = recordings[item.recording];
      const double half = schema.sensors[0].seconds() / 2;
      examples.push_back({{"id", loader.id(item)},
                          {"split", split},
                          {"recording", recording.name},
                          {"file", recording.file.empty() ? Json() : Json(recording.file)},
                          {"start", rounded(item.time - half, 6)},
                          {"end", rounded(item.time + half, 6)}});
      if (schema.labelled() && recording.tensors.at("label").as<Index>().at({item.example}) != kNoLabel)
        examples.back()["label"] =
            schema.classes[recording.tensors.at("label").as<Index>().at({item.example})];
    }
  }
  json["examples"] = std::move(examples);
  return json;
}

Json import_outputs(const Path& file, const Path& folder, const std::string& name, bool replace) {
  const Set set = Set(folder).heard_under({{"clean"}});
  const FolderLock lock(folder);
  Json index = read_json(folder / "set.json");
  if (set.teachers().contains(name) && !replace)
    fail_in(folder, "already has a teacher '", name, "'; pass --force to replace it");
  const Outputs outputs(file, set.schema());
  auto unused = numbered(outputs.ids(), "id", file);

  TensorMap stored;
  Json scores = Json::object();
  std::string gap;
  for (const auto& entry : set.splits()) {
    const std::string& split = entry.first;
    if (set.examples(split) == 0) continue;
    const Loader loader(set, split);
    const std::vector<Item> items = examples_of(loader);
    std::vector<Index> rows;
    Names missing;
    for (const Item& item : items) {
      const auto found = unused.extract(loader.id(item));
      found ? rows.push_back(found.mapped()) : missing.push_back(loader.id(item));
    }
    if (rows.empty() && split != "train" && split != "validation") continue;
    if (!missing.empty()) {
      gap += text("\n  it lacks ", missing.size(), " of the ", items.size(), ' ', split,
                  " examples, such as '", missing[0], "'");
      continue;
    }
    TensorMap own;
    for (const auto& [field, values] : outputs.fields())
      own[field] = index_select(values, 0, tensor<Index>({std::ssize(rows)}, rows));
    scores[split] = scores_of(own, loader.targets(items), set.schema());
    stored.merge(prefixed(split + '/', own));
  }
  if (!unused.empty())
    gap +=
        text("\n  ", unused.size(), " of its ids are not in the set, such as '", unused.begin()->first, "'");
  if (!gap.empty())
    fail_in(file, "does not match the set ", folder.string(), ", whose ids ego-data export lists:", gap);

  // A new file name each time, so that the old teacher stays whole until set.json names the new one, and so
  // that a run can tell the two apart.
  const Index number = whole_number(index.value("teachers_added", Json(0)), folder / "set.json") + 1;
  const std::string shard = text("teacher-", number, ".safetensors");
  save_safetensors(folder / shard, stored);
  index["teachers"][name] = shard;
  index["teachers_added"] = number;
  write_file(folder / "set.json", [&](std::ostream& out) { out << to_text(index); });
  if (set.teachers().contains(name) && set.teachers().at(name) != shard)
    std::filesystem::remove(folder / set.teachers().at(name));
  return {{"teacher", name},
          {"features", outputs.fields().contains("features") ? outputs.fields().at("features").dim(1) : 0},
          {"scores", scores}};
}

}  // namespace ego::teachers
