#include "ego/data.hpp"
#include "ego/ops.hpp"

#include "support/files.hpp"
#include "support/toy_set.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

void write_toy_set(const Path& folder, bool replace = false, Index count = 6) {
  SetWriter writer(folder, toy_schema(), replace, /*shard_bytes=*/30000);
  for (Index i = 0; i < count; ++i) writer.add(i < 4 ? "train" : "test", toy_recording(i));
  writer.finish();
}

}  // namespace

TEST_CASE("a set comes back from its shards as it was written") {
  const Folder folder;
  write_toy_set(folder.path());
  CHECK(snapshot(folder.path()).size() == 4);
  const Set set(folder.path());
  CHECK(set.schema().to_json() == toy_schema().to_json());
  CHECK(set.examples("train") == 16);
  for (const auto& [field, values] : toy_recording(5).tensors)
    CHECK(distance(set.recordings("test")[1].tensors.at(field), values) == 0);
  CHECK_ERROR(set.recordings("validation"), "'validation'", "test, train");
}

TEST_CASE("a set is replaced only when asked, and only by a whole one") {
  const Folder folder;
  write_toy_set(folder.path());
  put(folder / "notes.safetensors", "not ours");
  const auto before = snapshot(folder.path());
  CHECK_ERROR(write_toy_set(folder.path()), "--force");
  {
    SetWriter unfinished(folder.path(), toy_schema(), true, 1);
    unfinished.add("train", toy_recording(9));
  }
  CHECK(snapshot(folder.path()) == before);
  write_toy_set(folder.path(), true, 2);
  CHECK(Set(folder.path()).examples("train") == 8);
  CHECK(snapshot(folder.path()).size() == 3);
  CHECK(contents(folder / "notes.safetensors") == "not ours");
}

TEST_CASE("a damaged set.json is named, with the cause") {
  const Folder folder;
  write_toy_set(folder.path());
  const Json good = read_json(folder / "set.json");
  const auto refused = [&](const char* pointer, const Json& value, std::string_view cause) {
    Json json = good;
    json[Json::json_pointer(pointer)] = value;
    put(folder / "set.json", json.dump());
    CHECK_ERROR(Set(folder.path()), folder.path().native(), cause);
  };
  refused("/format", "other", "not one of ours");
  refused("/sensors/0/window", 9e42, "whole number");
  refused("/version", 3, "version 3");
  refused("/sensors/0/shape/1", 9, "'video' is U8 [16, 1, 8, 8], not U8 [16, 1, 9, 8]");
  refused("/sensors/0/window", 1'000'000'000, "must hold 1 to");
  refused("/sensors/1/rate", "fast", "sensors");
  refused("/sensors/1/name", "label", "taken");
  refused("/classes", {"one"}, "is not one of the 1 classes");
  refused("/shards/0", "../other.safetensors", "beside it");
  refused("/shards/0", "absent.safetensors", "cannot open");
  refused("/splits/test/0", "take/0", "listed twice");
  refused("/splits/test/0", "nobody", "recording 'nobody'");
}

TEST_CASE("a model sees a set's classes by name, and needs the same sensors") {
  Schema model = toy_schema();
  model.classes = {"high", "unused", "low"};
  const Set set = toy_set(3), seen = set.seen_by(model);
  CHECK(seen.schema().classes.size() == 4);
  const auto names = [](const Set& own) {
    std::vector<std::string> all;
    const Loader loader(own, "train");
    for (const Index label : to_vector(loader.targets(loader.all()).at("label").as<Index>()))
      all.push_back(own.schema().classes[label]);
    return all;
  };
  CHECK(names(seen) == names(set));
  model.sensors[1].rate = 8000;
  CHECK_ERROR(set.seen_by(model), "'audio'", "2000 Hz", "8000 Hz");
}

TEST_CASE("the loader cuts each sensor's window around the example") {
  const Loader loader(toy_set(), "train");
  const TensorMap own = toy_recording(1).tensors;
  const std::vector<Item> items{{1, 2, 0, 0, 2.5}, {.recording = 1, .time = 0}};
  const Batch batch = loader(items);
  const Tensor<float> video = cast<float>(batch.at("video")), audio = batch.at("audio").as<float>();
  CHECK(loader.id(items[0]) == "take/1:2");
  CHECK(batch.at("label").as<Index>().at({0}) == own.at("label").as<Index>().at({2}));
  CHECK(distance(select(video, 0, 0), slice(cast<float>(own.at("video")), 0, 8, 12)) == 0);
  CHECK(distance(select(audio, 0, 0) * 32768, slice(cast<float>(own.at("audio")), 0, 4000, 6000)) == 0);
  CHECK(distance(select(batch.at("motion").as<float>(), 0, 0),
                 slice(own.at("motion").as<float>(), 0, 20, 30)) == 0);
  // Before the start, the first frame is held and the sound is silent.
  CHECK(distance(select(video, 0, 1), index_select(own.at("video"), 0, tensor<Index>({4}, {0, 0, 0, 1}))) ==
        0);
  CHECK(max(abs(slice(select(audio, 0, 1), 0, 0, 1000))).item() == 0);
}

TEST_CASE("babble has the stated signal-to-noise ratio, and is the same in every run") {
  Schema schema{.sensors = {{"audio", SensorKind::audio, 4000, {1}, 4000}},
                .conditions = {{"clean"}, {"-5", -5}}};
  Set::Splits splits;
  for (Index i = 0; i < 9; ++i) {
    splits["test"].push_back(
        {text(i),
         {{"audio", cast<std::int16_t>(randn({4000, 1}) * (300.F + 100.F * static_cast<float>(i)))},
          {"time", full<double>({1}, 0.5)}}});
  }
  const Loader loader(Set(schema, splits), "test");
  const Tensor<float> heard = loader(loader.all()).at("audio").as<float>(), clean = slice(heard, 0, 0, 9);
  const Tensor<float> ratios = sum(square(clean), 1) / sum(square(slice(heard, 0, 9) - clean), 1);
  CHECK(distance(log(ratios) * (10 / std::log(10.F)), full({9, 1}, -5)) < 0.3);
  CHECK(distance(loader(loader.all()).at("audio"), heard) == 0);
}

TEST_CASE("an epoch has every example once, in an order that its seed decides") {
  const Loader loader(toy_set(), "train");
  const auto ids = [&](std::uint64_t seed) {
    std::vector<std::string> all;
    for (const Item& item : loader.shuffled(Rng(seed))) all.push_back(loader.id(item));
    return all;
  };
  const std::vector<std::string> first = ids(1);
  CHECK(first == ids(1));
  CHECK(first != ids(2));
  CHECK(std::set(first.begin(), first.end()).size() == 64);
  const std::vector<Item> items(33);
  const auto batches = batches_of(items, 32);
  CHECK(batches.size() == 2);
  CHECK(batches[0].size() == 16);
}

TEST_CASE("a random shift moves all frames of a clip alike, and holds the edge") {
  const Tensor<float> picture = generate({1, 2, 5, 7}, [](Index i) { return i; }),
                      padded =
                          pad(pad(picture, 2, 2, 2, {Padding::replicate}), 3, 2, 2, {Padding::replicate});
  const Tensor<float> moved =
      cast<float>(shifted_at_random(cast<std::uint8_t>(repeat(picture, {20, 1, 1, 1})), 2));
  std::set<Index> seen;
  for (Index clip = 0; clip < 20; ++clip) {
    Index at = 0;
    while (at < 25 &&
           distance(narrow(moved, 0, clip, 1), narrow(narrow(padded, 2, at / 5, 5), 3, at % 5, 7)) > 0)
      ++at;
    CHECK(at < 25);
    seen.insert(at);
  }
  CHECK(seen.size() > 5);
}
