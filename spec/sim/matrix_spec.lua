--- A warp's matrix instructions, and the bugs around them. spec/conformance has their bits and their counts.

local lab = require "cudalab"
local sim = require "spec.sim.support"(lab)

local FRAGMENTS = [[using namespace nvcuda::wmma; fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, row_major> b; fragment<accumulator, 16, 16, 16, float> c;]]

--- D = A B, for tiles whose elements are written where the conditions hold. `n` says which one is stored.
local PRODUCT = FRAGMENTS:gsub("\n", "")
  .. [[ __shared__ __align__(32) half left[16][16], right[16][16]; __shared__ __align__(32) float d[16][16];
  int rows = in[1000], columns = in[1001], depth = in[1002];
  for (int i = t; i < 256; i += 32) {
    if (i / 16 < rows && i % 16 < depth) left[i / 16][i % 16] = i / 16 + 1;
    if (i % 16 < columns) right[i / 16][i % 16] = i % 16 + 1;
  }
  load_matrix_sync(a, left[0], 16);
  load_matrix_sync(b, right[0], 16);
  fill_fragment(c, 0);
  mma_sync(c, a, b, c);
  store_matrix_sync(d[0], c, 16, mem_row_major);
  for (int i = t; i < 256; i += 32)
    if ((i / 16 < rows && i % 16 < columns) || i == n) out[i] = d[i / 16][i % 16];]]

---@param stray integer the index of one more element to store, or -1
local function tiles(rows, columns, depth, stray)
  local input = lab.array("int", 4096)
  input[1001], input[1002], input[1003] = rows, columns, depth
  return { include = "mma.h", block = 32, input = input, n = stray }
end

local MOVES = [[__device__ int load(const void *row) { int r;
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];" : "=r"(r) : "l"(row) : "memory"); return r; }
  __device__ int load_shared(const void *row) { int r, at = __cvta_generic_to_shared(row);
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(r) : "r"(at) : "memory");
  return r; }
  __device__ void store(void *row, int r) {
  asm volatile("stmatrix.sync.aligned.m8n8.x1.b16 [%0], {%1};" :: "l"(row), "r"(r) : "memory"); }]]
local ONE_WARP = { before = MOVES:gsub("\n", ""), block = 32 }
local TWO_WARPS = { before = ONE_WARP.before, block = 64 }
local ROWS = "__shared__ __align__(16) int s[8][4]; "

describe("the tensor cores", function()
  it("multiply whole tiles", function()
    sim.holds(sim.run(PRODUCT, tiles(16, 16, 16, -1)), 256, function(i)
      return 16 * (i // 16 + 1) * (i % 16 + 1)
    end)
  end)

  it("let unwritten rows and columns pass, if their results are not used", function()
    sim.holds(sim.run(PRODUCT, tiles(5, 11, 16, -1)), 256, function(i)
      return i // 16 < 5 and i % 16 < 11 and 16 * (i // 16 + 1) * (i % 16 + 1) or 0
    end)
  end)

  for _, case in ipairs {
    { "an unwritten row of A", { 5, 16, 16, 5 * 16 }, "left[5][0]", ":8." },
    { "an unwritten column of B", { 16, 11, 16, 11 }, "right[1][11]", ":9." },
    { "one unwritten step of the sum", { 16, 16, 15, -1 }, "left[0][15]", ":8." },
  } do
    it("report a result that comes of " .. case[1], function()
      sim.fails(PRODUCT, tiles(table.unpack(case[2])), {
        "read of unwritten shared memory: it stores a value computed from " .. case[3],
        case[4],
      })
    end)
  end

  it("let unwritten integers pass where they meet zeros, but not halves, which may be NaN", function()
    local body = [[using namespace nvcuda::wmma; __shared__ __align__(32) FACTOR left[256], right[256];
      for (int i = t; i < 256; i += 32) {
        left[i] = i % 16 < 5;
        if (i / 16 < n) right[i] = 2;
      }
      fragment<matrix_a, 16, 16, 16, FACTOR, row_major> a;
      fragment<matrix_b, 16, 16, 16, FACTOR, row_major> b;
      fragment<accumulator, 16, 16, 16, SUM> c;
      load_matrix_sync(a, left, 16); load_matrix_sync(b, right, 16); fill_fragment(c, 0);
      mma_sync(c, a, b, c);
      out[t] = c.x[0];]]
    local integers = body:gsub("%u+", { FACTOR = "signed char", SUM = "int" })
    local options = { include = "mma.h", block = 32, n = 5 }
    assert.equal(10, sim.run(integers, options)[32])
    sim.fails(body:gsub("%u+", { FACTOR = "half", SUM = "float" }), options, { "read of unwritten" })
    options.n = 4
    sim.fails(integers, options, { "read of unwritten", "from right[" })
  end)

  it("count their FLOPs at the product's line", function()
    local counted = {}
    for _, line in ipairs(sim.profile(PRODUCT, tiles(16, 16, 16, -1)).lines) do
      counted[line.line] = line.counts.flops_tensor_fp16 > 0 and line.counts.flops_tensor_fp16 or nil
    end
    assert.same({ [11] = 2 * 16 * 16 * 16 }, counted)
  end)

  it("report a tile that leaves its array, and a stride that misaligns its rows", function()
    local body = FRAGMENTS
      .. [[__shared__ __align__(32) half tile[16][16], next[16][16];
      for (int i = t; i < 256; i += 32) tile[i / 16][i % 16] = next[i / 16][i % 16] = i;
      load_matrix_sync(a, tile[0], n);
      out[t] = a.x[0] + next[t / 16][t % 16];]]
    local options = { include = "mma.h", block = 32, n = 24 }
    sim.fails(body, options, { "out-of-bounds read of 16 bytes", "the shared array 'tile' of 512 bytes" })
    options.n = 12
    sim.fails(body, options, { "misaligned read of 16 bytes of shared memory" })
  end)

  it("report two warps that store one tile", function()
    local body = FRAGMENTS .. "fill_fragment(c, t); store_matrix_sync((float *)out, c, 16, mem_col_major);"
    sim.fails(body, { include = "mma.h", block = 64 }, { "race on global memory" })
  end)

  it("take a tile to be dense where PTX gives no stride, and obey a guard", function()
    local body = [[int x = -1, y = -1; asm volatile("{ .reg .pred p; setp.lt.s32 p, %3, 32;"
      "@p wmma.load.a.sync.aligned.row.m16n16k16.global.s8 {%0, %1}, [%2 + 64]; }"
      : "+r"(x), "+r"(y) : "l"(in), "r"(t)); out[t] = x, out[64 + t] = y;]]
    sim.holds(sim.run(body, { block = 64 }), 128, function(i)
      return i % 64 < 32 and 16 + i % 32 + i // 64 * 32 or -1
    end)
  end)
end)

describe("ldmatrix and stmatrix", function()
  it("use the addresses of only the lanes that name rows, and order the warp's lanes", function()
    local body = ROWS .. "s[t / 4][t % 4] = in[t]; out[t] = load(t < 8 ? s[7 - t] : 0);"
    sim.holds(sim.run(body, ONE_WARP), 32, function(i)
      return (7 - i // 4) * 4 + i % 4
    end)
  end)

  it("let the lanes that name no row have undefined addresses", function()
    local body = ROWS
      .. "__shared__ int rows[32]; if (t < n) rows[t] = t; __syncwarp();"
      .. "store(s[rows[t] & 7], t); out[t] = s[t / 4][t % 4];"
    assert.equal(28, sim.run(body, { before = ONE_WARP.before, block = 32, n = 8 })[29])
    sim.fails(body, { before = ONE_WARP.before, block = 32, n = 7 }, {
      "thread (7, 0, 0): read of unwritten shared memory: it writes to an address that depends on",
    })
  end)

  it("reach their own block's shared memory by its rank, and no other's", function()
    local options = { before = ONE_WARP.before .. " __cluster_dims__(2)", block = 32, grid = 2 }
    for _, access in ipairs {
      "out[i] = load(row);",
      "out[i] = load_shared(row);",
      "store(row, t); out[i] = t;",
    } do
      local body = ROWS
        .. [[s[t / 4][t % 4] = t; int i = 32 * blockIdx.x + t; void *row = s[t % 8];
        asm("mapa.u64 %0, %0, %1;" : "+l"(row) : "r"(blockIdx.x ^ n));
        asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");]]
        .. access
      options.n = 0
      assert.equal(31, sim.run(body, options)[64])
      options.n = 1
      sim.fails(body, options, { "matrix of another block's shared memory" })
    end
  end)

  it("move what is undefined with its element", function()
    local body = ROWS
      .. "__shared__ __align__(16) int r[8][4]; if (t != 13) s[t / 4][t % 4] = t;"
      .. "store(r[t % 8], load(s[t % 8])); if (t != n) out[t] = r[t / 4][t % 4] + 1;"
    sim.fails(body, ONE_WARP, { "thread (13, 0, 0): read of unwritten shared memory", "from s[3][1]" })
    assert.equal(15, sim.run(body, { before = ONE_WARP.before, block = 32, n = 13 })[15])
  end)

  for _, case in ipairs {
    {
      "a missing barrier between warps",
      "if (t >= 32) s[t / 4 % 8][t % 4] = t; else out[t] = load_shared(s[t % 8]);",
      "race on shared memory",
      TWO_WARPS,
    },
    { "two rows stored to one place", "store(s[t % 4], t);", "race on shared memory" },
    { "a row past the array", "out[t] = load_shared(s[t + 1]);", "thread (7, 0, 0): out-of-bounds read" },
    { "a misaligned row", "out[t] = load(&s[0][2]);", "misaligned read of 16 bytes" },
    { "a row in global memory", "out[t] = load(in);", "ldmatrix of an address that is not in shared memory" },
    {
      "lanes that skip it",
      "s[t / 4][t % 4] = t; if (t < 8) out[t] = load(s[t]);",
      "not all 32 lanes of the warp reach ldmatrix: only 0x000000ff do",
    },
  } do
    it("report " .. case[1], function()
      sim.fails(ROWS .. case[2], case[4] or ONE_WARP, { case[3] })
    end)
  end
end)

describe("the simulator refuses by name", function()
  for _, case in ipairs {
    { "mma.sync.aligned.m8n8k32.row.col.s32.s4.s4.s32", "{%0, %1}, {%0}, {%1}, {%0, %1}" },
    { "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.and.popc", "{%0, %1}, {%0}, {%1}, {%0, %1}" },
    {
      "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16",
      "{%0, %1, _, _}, {%0, %1}, {%0, %1}, {%0, %1, %0, %1}",
    },
    {
      "mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16",
      "{%0, %1}, {%0, %1}, {%0, %1}, {%0, %1}, %0, 0",
    },
    { "wmma.mma.sync.aligned.row.col.m8n8k32.s32.u4.u4.s32", "{%0, %1}, {%0}, {%1}, {%0, %1}" },
  } do
    it(case[1], function()
      local body = ([[asm volatile("%s %s;" : "+r"(out[0]), "+r"(out[1]));]]):format(case[1], case[2])
      sim.fails(body, nil, { (":1 uses '%s', which the simulator does not support"):format(case[1]) })
    end)
  end
end)

describe("malformed matrix instructions give an error:", function()
  local MMA, LOAD =
    "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 ", "wmma.load.a.sync.aligned.row.m8n8k4.f64 "
  for _, case in ipairs {
    { MMA .. "{r}, {r}, {r}, {r, r}", "more registers" },
    { MMA .. "{r, r}, {r, r}, {r}, {r, r}", "fewer operands" },
    { MMA .. "{r, r}, {d}, {r}, {r, r}", "registers of 32 bits" },
    { MMA .. "{r, p}, {r}, {r}, {r, r}", "registers of 32 bits" },
    { MMA:gsub("k16", "k64") .. "{r, r}, {r}, {r}, {r, r}", "does not support" },
    { MMA:gsub("s8", "f16", 1) .. "{r, r}, {r}, {r}, {r, r}", "does not support" },
    { LOAD .. "{r}, [d]", "registers of 64 bits" },
    { LOAD .. "{d}, [p]", "an address in global or shared memory" },
    { LOAD .. "{d}, [d], d", "registers of 32 bits" },
    { LOAD:gsub("load", "store") .. "[d], {d}", "does not support" },
    { "ldmatrix.sync.aligned.m8n8.x4.b16 {r, r}, [d]", "more registers" },
    { "stmatrix.sync.aligned.m8n8.b16 [d], {r}", "does not support" },
  } do
    it(case[1], function()
      local module = lab.compile { source = 'extern "C" __global__ void f() {}' }
      module.ptx = (".entry f() { .reg .b32 r; .reg .b64 d; .reg .pred p; %s; }"):format(case[1])
      assert.error_matches(function()
        module:kernel("f"):bind { grid = 1, block = 32 }()
      end, case[2])
    end)
  end
end)
