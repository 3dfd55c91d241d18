// Clipper2: overlays, buffers and tiles the regions of a made-up map.

#include "workload.h"
#include <clipper2/clipper.h>

using namespace Clipper2Lib;

constexpr int EXTENT = 100000;

// An island with a ragged coast.
static Path64 random_region(int corners) {
  Point64 centre(random_below(EXTENT), random_below(EXTENT));
  double size = 1500 + random_skewed(20000);
  Path64 coast = Ellipse(Point64(0, 0), size, 0.7 * size, corners);
  int reach = 1000;
  for (Point64 &point : coast) {
    reach = std::max(300, reach + int(random_below(201)) - 100);
    point = centre + point * (reach / 1000.0);
  }
  return coast;
}

static Paths64 random_layer(int regions) {
  Paths64 layer;
  while (regions--)
    layer.push_back(random_region(20 + random_below(100)));
  return layer;
}

static void sum_paths(const Paths64 &paths) {
  for (const Path64 &path : paths)
    sum_bytes(path.data(), path.size() * sizeof(Point64));
}

static void sum_tree(const PolyPath64 &node) {
  sum_number(int64_t(Area(node.Polygon())));
  for (const auto &child : node)
    sum_tree(*child);
}

static void run_round() {
  Paths64 forests = random_layer(160), lakes = random_layer(100);
  for (ClipType type :
       {ClipType::Intersection, ClipType::Union, ClipType::Difference, ClipType::Xor})
    sum_paths(BooleanOp(type, FillRule::NonZero, forests, lakes));
  report("overlays");

  PolyTree64 tree;
  BooleanOp(ClipType::Difference, FillRule::NonZero, forests, lakes, tree);
  sum_tree(tree);
  report("nesting");

  Paths64 land = SimplifyPaths(PolyTreeToPaths64(tree), 20);
  sum_paths(InflatePaths(land, 400, JoinType::Round, EndType::Polygon));
  sum_paths(InflatePaths(land, -200, JoinType::Miter, EndType::Polygon));
  report("buffers");

  constexpr int TILE = EXTENT / 16;
  for (int x = 0; x < EXTENT; x += TILE)
    for (int y = 0; y < EXTENT; y += TILE)
      sum_paths(RectClip(Rect64(x, y, x + TILE, y + TILE), land));
  report("tiles");

  for (int i = 0; i < 200; i++) {
    Point64 point(random_below(EXTENT), random_below(EXTENT));
    for (const Path64 &path : land)
      sum_number(int(PointInPolygon(point, path)));
  }
  report("points");
}
