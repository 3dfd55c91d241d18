// Box2D: mixed shapes fall on a jointed bridge over rough ground.

#include "workload.h"
#include <Box2D/Box2D.h>

static float random_between(float low, float high) {
  return low + (high - low) * random_below(1 << 16) / (1 << 16);
}

static b2Body *add_body(b2World &world, b2Vec2 position, const b2Shape &shape) {
  b2BodyDef definition;
  definition.type = b2_dynamicBody;
  definition.position = position;
  b2Body *body = world.CreateBody(&definition);
  body->CreateFixture(&shape, 1);
  return body;
}

static b2Body *add_ground(b2World &world) {
  b2Vec2 outline[41];
  for (int i = 0; i <= 40; i++)
    outline[i].Set(i - 20, i % 40 ? random_between(0, 0.8f) : 60);
  b2ChainShape shape;
  shape.CreateChain(outline, COUNT(outline));
  b2BodyDef definition;
  b2Body *ground = world.CreateBody(&definition);
  ground->CreateFixture(&shape, 0);
  return ground;
}

static void add_bridge(b2World &world, b2Body *ground) {
  constexpr int PLANKS = 16;
  b2PolygonShape plank;
  plank.SetAsBox(0.5f, 0.15f);
  b2Body *previous = ground;
  for (int i = 0; i <= PLANKS; i++) {
    b2Body *next = i < PLANKS ? add_body(world, {i - 7.5f, 6}, plank) : ground;
    b2RevoluteJointDef hinge;
    hinge.Initialize(previous, next, {i - 8.0f, 6});
    world.CreateJoint(&hinge);
    previous = next;
  }
}

static void add_debris(b2World &world, b2Vec2 position) {
  if (random_below(3) == 0) {
    b2CircleShape ball;
    ball.m_radius = random_between(0.3f, 0.7f);
    add_body(world, position, ball);
    return;
  }
  b2Vec2 corners[b2_maxPolygonVertices];
  int count = 3 + random_below(5);
  for (int i = 0; i < count; i++)
    corners[i] = random_between(0.5f, 0.8f) * b2Rot(2 * b2_pi * i / count).GetXAxis();
  b2PolygonShape rock;
  rock.Set(corners, count);
  add_body(world, position, rock);
}

struct NearestHit : b2RayCastCallback {
  float distance = 1;

  float ReportFixture(b2Fixture *, const b2Vec2 &, const b2Vec2 &, float fraction) override {
    return distance = fraction;
  }
};

static void run_round() {
  b2World world({0, -10});
  add_bridge(world, add_ground(world));
  for (int i = 0; i < 140; i++)
    add_debris(world, {i % 20 * 1.7f - 16, 8 + i / 20 * 1.7f});

  for (int step = 0; step < 240; step++) {
    world.Step(1.0f / 60, 8, 3);
    for (int ray = 0; ray < 10; ray++) {
      NearestHit hit;
      world.RayCast(&hit, {0, 30}, {random_between(-20, 20), -1});
      sum_bytes(&hit.distance, sizeof hit.distance);
    }
  }
  report("rays");
  for (b2Body *body = world.GetBodyList(); body; body = body->GetNext())
    sum_bytes(&body->GetTransform(), sizeof(b2Transform));
  report("bodies");
}
