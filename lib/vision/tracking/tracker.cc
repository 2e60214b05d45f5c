#include "vision/tracking/tracker.h"

#include <algorithm>
#include <utility>

#include "core/interrupt.h"
#include "vision/tracking/camera.h"
#include "vision/tracking/joining.h"
#include "vision/tracking/pruning.h"
#include "vision/tracking/relinking.h"
#include "vision/tracking/sightings.h"
#include "vision/tracking/smoothing.h"
#include "vision/tracking/wanted_looks.h"

namespace viva {
namespace {

// The seconds beyond a link's far end that show how the thing moves and looks there.
constexpr double kContextSeconds = 3;

std::vector<TrackPath> PathsInOrder(std::span<const SightingChain> chains,
                                    const TrackingScene& scene) {
  std::vector<TrackPath> paths;
  for (const SightingChain& chain : chains) {
    CheckInterrupt();
    paths.push_back(SmoothPath(chain, scene));
  }
  std::ranges::sort(paths, {}, [](const TrackPath& path) {
    return std::pair(path.front().look, path.front().detection);
  });
  return paths;
}

// Moves the chains that are not convincing to `strays`.
void SetStraysAside(std::vector<SightingChain>& chains, std::vector<SightingChain>& strays,
                    const TrackingScene& scene) {
  for (SightingChain& chain : std::exchange(chains, {}))
    (IsConvincing(chain, scene) ? chains : strays).push_back(std::move(chain));
}

}  // namespace

LinkedTracks LinkTracks(std::span<const FrameLook> looks, const TrackSettings& settings) {
  const TrackingScene scene{settings, FollowCamera(looks)};
  const std::vector<BoxSighting> sightings = SightingsIn(looks, scene);
  std::vector<SightingChain> chains = JoinSightings(sightings, scene);
  std::vector<SightingChain> strays;
  SetStraysAside(chains, strays, scene);
  DropEchoes(chains, scene);
  const std::vector<LinkDoubt> links = RelinkChains(chains, scene);
  SetStraysAside(chains, strays, scene);
  DropEchoes(chains, scene);

  LinkedTracks linked{.tracks = PathsInOrder(chains, scene),
                      .weak_tracks = {},
                      .wanted = WantedLooks(chains, strays, links, scene)};
  const double margin = TrackingMargin(settings);
  std::erase_if(strays, [&](const SightingChain& chain) {
    return chain.size() < 3 || (chain.front()->time > looks.front().time + margin &&
                                chain.back()->time < looks.back().time - margin);
  });
  linked.weak_tracks = PathsInOrder(strays, scene);
  return linked;
}

double TrackingMargin(const TrackSettings& settings) { return settings.max_gap + kContextSeconds; }

}  // namespace viva
