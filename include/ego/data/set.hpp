#pragma once

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "ego/data/frames.hpp"
#include "ego/io/safetensors.hpp"
#include "ego/tensor/create.hpp"
#include "ego/tensor/views.hpp"

// A set is a folder with set.json and safetensors shards. docs/formats.md describes both.
namespace ego {

/// The newest. Version 2 adds JPEG, and a set without any is still written as 1.
inline constexpr int kSetVersion = 2;

/// One stretch of all sensors, which start together, and the examples in it.
struct Recording {
  std::string name;
  /// Each sensor's samples [count, ...]; "time", F64 [examples], the centre of each example's window in
  /// seconds; and each target [examples, ...].
  TensorMap tensors;
  std::string file{};  // that it was imported from, if any

  Index examples() const { return tensors.at("time").dim(0); }

  /// Throws an Error in `place` unless it fits the schema. Targets must be like those of `other`.
  void check(const Schema& schema, const Recording& other, const std::string& place) const {
    const std::string within = place + ": recording '" + name + "'";
    const auto field = [&](const std::string& key) -> const AnyTensor& {
      if (!tensors.contains(key) || tensors.at(key).rank() == 0)
        fail_in(within, "it has no tensor '", key, "' with at least one axis");
      return tensors.at(key);
    };
    const auto expect = [&](const std::string& key, DType dtype, const Shape& shape) {
      const AnyTensor& x = field(key);
      if (x.dtype() != dtype || x.shape() != shape)
        fail_in(within, "'", key, "' is ", ego::name(x.dtype()), " ", x.shape(), ", not ", ego::name(dtype),
                " ", shape);
      if (!x.is_contiguous()) fail_in(within, "'", key, "' is not contiguous");
    };
    for (const Sensor& s : schema.sensors) {
      const Dims count{std::max<Index>(field(s.name).dim(0), 1)};
      s.jpeg ? expect(s.name, DType::i64, count + Dims{2}) : expect(s.name, s.stored_type(), count + s.shape);
      if (s.jpeg) expect(s.jpeg_name(), DType::u8, {field(s.jpeg_name()).dim(0)});
    }
    expect("time", DType::f64, {field("time").dim(0)});
    for (const std::string& key : schema.targets) {
      field(key);
      const AnyTensor& like = other.tensors.at(key);
      key == "label" ? expect(key, DType::i64, {examples()})
                     : expect(key, like.dtype(), like.shape().with(0, examples()));
    }

    const Sensor& clock = schema.sensors[0];
    const double length = static_cast<double>(field(clock.name).dim(0) + clock.window) / clock.rate;
    for (const double time : to_vector(field("time").as<double>())) {
      if (!(time >= 0 && time <= length))
        fail_in(within, "an example at ", time, " s lies outside it; times are in seconds from its start");
    }
    if (!schema.labelled()) return;
    for (const Index label : to_vector(field("label").as<Index>())) {
      if (label < kNoLabel || label >= std::ssize(schema.classes))
        fail_in(within, "label ", label, " is not one of the ", schema.classes.size(), " classes");
    }
  }
};

/// Recordings by split. Opened from a folder, their values stay on disk until they are read.
class Set {
 public:
  using Splits = std::map<std::string, std::vector<Recording>>;

  /// From memory. `place` names it in errors.
  Set(Schema schema, Splits splits, std::string place = "set")
      : place_(std::move(place)), schema_(std::move(schema)), splits_(std::move(splits)) {
    check();
  }

  explicit Set(const Path& folder) : place_(folder) {
    const Path index = folder / "set.json";
    if (!exists(index) && exists(folder / "unfinished.json"))
      fail_in(folder, "is an unfinished import; repeat its command to go on");
    if (!exists(index))
      fail_in(folder, exists(folder) ? "is not a set: it has no set.json" : "there is no such folder");
    const Json json = read_json(index);
    check_format(index, json, "ego-set", kSetVersion);
    schema_ = Schema::from_json(json, index);

    TensorMap stored;
    for (const std::string& shard : shards_in(json, index)) {
      TensorMap tensors = load_safetensors(folder / shard).tensors;
      stored.merge(tensors);
      if (!tensors.empty())
        fail_in(folder / shard, "'", tensors.begin()->first, "' is also in an earlier shard");
    }
    std::vector<std::string> fields = schema_.targets;
    fields.emplace_back("time");
    for (const Sensor& sensor : schema_.sensors)
      fields.insert(fields.end(), {sensor.name, sensor.jpeg_name()});
    using Names = std::map<std::string, std::vector<std::string>>;
    Names files = reading_json(index.string() + ": files", [&] { return json.value("files", Names()); });
    teachers_ = teachers_in(json, index);
    for (const auto& [split, names] :
         reading_json(index.string() + ": splits", [&] { return json.at("splits").get<Names>(); })) {
      std::vector<Recording>& recordings = splits_[split];
      for (const std::string& name : names) {
        recordings.push_back(
            {name, {}, recordings.size() < files[split].size() ? files[split][recordings.size()] : ""});
        for (const std::string& field : fields) {
          const auto entry = stored.find(text(name, '/', field));
          if (entry != stored.end()) recordings.back().tensors.emplace(field, entry->second);
        }
      }
    }
    check();
  }

  const std::string& place() const { return place_; }
  const Schema& schema() const { return schema_; }
  const Splits& splits() const { return splits_; }
  /// The outside teachers' files, by their names.
  const std::map<std::string, std::string>& teachers() const { return teachers_; }

  Index examples(const std::string& split) const {
    Index count = 0;
    if (!splits_.contains(split)) return 0;
    for (const Recording& recording : splits_.at(split)) count += recording.examples();
    return count;
  }

  /// Throws if the split has no examples.
  const std::vector<Recording>& recordings(const std::string& split) const {
    if (examples(split) > 0) return splits_.at(split);
    std::vector<std::string> others;
    for (const auto& entry : splits_) {
      if (examples(entry.first) > 0) others.push_back(entry.first);
    }
    fail_in(place_, "has no examples in a split '", split,
            "'; it has them in: ", others.empty() ? "none" : join(others));
  }

  /// Throws if an example of the split has no label.
  void check_labels(const std::string& split) const {
    if (!schema_.labelled() || !splits_.contains(split)) return;
    for (const Recording& recording : splits_.at(split)) {
      if (std::ranges::contains(to_vector(recording.tensors.at("label").as<Index>()), kNoLabel))
        fail_in(place_, "its split '", split,
                "' has examples without labels, so it cannot be scored or trained on; predict takes it");
    }
  }

  /// The same recordings as a model trained on `model` reads them: its sensors and windows, and its class
  /// numbers, matched by name. Classes that it never saw come after its own.
  Set seen_by(const Schema& model) const {
    Set seen = *this;
    for (const Sensor& wanted : model.sensors) {
      const auto own =
          std::ranges::find_if(schema_.sensors, [&](const Sensor& s) { return s.name == wanted.name; });
      if (own == schema_.sensors.end())
        fail_in(place_, "has no sensor '", wanted.name, "', which the run needs");
      if (own->kind != wanted.kind || own->shape != wanted.shape || own->rate != wanted.rate) {
        fail_in(place_, "its sensor '", wanted.name, "' is ", own->describe(),
                ", but the run was trained on ", wanted.describe());
      }
    }
    seen.schema_.sensors = model.sensors;
    std::vector<std::string>& classes = seen.schema_.classes = model.classes;
    std::map<std::string, Index> numbers;
    for (const std::string& name : classes) numbers.emplace(name, std::ssize(numbers));
    for (const std::string& name : schema_.classes) {
      if (numbers.emplace(name, std::ssize(numbers)).second) classes.push_back(name);
    }
    if (!schema_.labelled()) return seen;
    for (auto& entry : seen.splits_) {
      for (Recording& recording : entry.second) {
        const Tensor<Index> labels = recording.tensors["label"].as<Index>();
        recording.tensors["label"] = generate<Index>(labels.shape(), [&](Index i) {
          return labels.data()[i] == kNoLabel ? kNoLabel : numbers[schema_.classes[labels.data()[i]]];
        });
      }
    }
    return seen;
  }

  /// The same recordings, heard under other conditions.
  Set heard_under(std::vector<Condition> conditions) const {
    Set heard = *this;
    heard.schema_.conditions = std::move(conditions);
    return heard;
  }

  /// The splits that an outside teacher covers, with its outputs as the targets "teacher.logits" and so on.
  Set taught_by(const std::string& teacher) const {
    if (!teachers_.contains(teacher)) {
      fail_in(place_, "has no teacher '", teacher, "'; it has ",
              teachers_.empty() ? "none" : join(std::views::keys(teachers_)),
              ". Add one with ego-data import teacher");
    }
    const Path file = Path(place_) / teachers_.at(teacher);
    const TensorMap stored = load_safetensors(file).tensors;
    Schema schema = schema_;
    Splits covered;
    for (const auto& [split, recordings] : splits_) {
      for (const auto& [field, rows] : under(split + '/', stored)) {
        if (rows.rank() < 2 || rows.dtype() != DType::f32 || rows.dim(0) != examples(split))
          fail_in(file, "'", split, '/', field, "' is not F32 with a row for each of the split's ",
                  examples(split), " examples");
        if (!schema.has_target("teacher." + field)) schema.targets.push_back("teacher." + field);
        Index first = 0;
        for (Recording& recording : covered.try_emplace(split, recordings).first->second) {
          recording.tensors["teacher." + field] = narrow(rows.as<float>(), 0, first, recording.examples());
          first += recording.examples();
        }
      }
    }
    return {schema, covered, place_};
  }

  /// The shards that a set.json lists.
  static std::vector<std::string> shards_in(const Json& json, const Path& index) {
    auto shards = reading_json(index.string() + ": shards",
                               [&] { return json.at("shards").get<std::vector<std::string>>(); });
    for (const std::string& shard : shards) check_beside(index, shard);
    return shards;
  }

  static std::map<std::string, std::string> teachers_in(const Json& json, const Path& index) {
    auto teachers = reading_json(index.string() + ": teachers", [&] {
      return json.value("teachers", std::map<std::string, std::string>());
    });
    for (const auto& entry : teachers) check_beside(index, entry.second);
    return teachers;
  }

 private:
  static void check_beside(const Path& index, const Path& file) {
    if (file != file.filename() || file.extension() != ".safetensors")
      fail_in(index, "'", file.string(), "' must be a .safetensors file beside it");
  }

  void check() const {
    schema_.check(place_);
    std::set<std::string_view> names;
    const Recording* first = nullptr;
    for (const auto& entry : splits_) {
      for (const Recording& recording : entry.second) {
        if (!names.insert(recording.name).second)
          fail_in(place_, "the recording '", recording.name, "' is listed twice");
        if (first == nullptr) first = &recording;
        recording.check(schema_, *first, place_);
      }
    }
  }

  std::string place_;
  Schema schema_;
  Splits splits_;
  std::map<std::string, std::string> teachers_;
};

}  // namespace ego
