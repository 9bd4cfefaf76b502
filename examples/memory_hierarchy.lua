-- How fast is each memory, and for which access? First the same reads over a growing working set, from L1 to
-- DRAM. Then a small table in each kind of memory, and an image that is sampled between its texels.
local lab = require "cudalab"

local device = lab.device()
local small = device.simulated
local threads, reads = small and 1 << 15 or device.sm_count * device.max_threads_per_sm, small and 16 or 512
local data, sums = lab.array("float", small and 1 << 22 or 1 << 28):fill(1), lab.array("float", threads)

local entries = lab.array("float", 4096):random()

local function bind(name, ...)
  local kernel = lab.kernel { file = "../kernels/memories.cu", name = name }
  kernel.module:symbol("constant_table", "float"):copy(entries)
  return kernel:bind { threads = threads, block = 256, args = { ... } }
end

print(lab.sweep {
  space = { kilobytes = small and { 16, 1024, 16384 } or { 16, 128, 1024, 16384, 131072, 1048576 } },
  build = function(p)
    return bind("sweep_span", data, sums, p.kilobytes * 1024 / 16, reads)
  end,
  check = { [sums] = 4 * reads },
  bytes = 16 * threads * reads,
})

for case, access in ipairs { "a warp reads one entry", "each thread reads its own entry" } do
  local variants = {}
  for index, memory in ipairs(small and { "global", "shared" } or { "global", "constant", "shared" }) do
    variants[index] = { memory, bind(("from_%s<%s>"):format(memory, case == 2), entries, sums) }
  end
  print("\n" .. access .. ":")
  print(lab.compare { variants = variants, check = { sums } })
end

if small then
  print "\nskipped: constant memory and textures, whose costs need a GPU"
else
  local image = lab.texture(entries, { width = 64, filter = "linear" })
  print "\nsampling an image:"
  print(lab.compare {
    variants = {
      { "by hand", bind("blend_by_hand", entries, sums) },
      { "texture", bind("blend_by_texture", image, sums) },
    },
    check = { sums },
  })
end
