--- The access patterns of patterns.cu: a list of { name, elements }, with an element or -1 for each lane.

local STRIDES = { 0, 1, 2, 3, 4, 5, 8, 16, 17, 32, 33 }
local MASKS =
  { 0x1, 0xF, 0xFF, 0xFFFF, 0x55555555, 0x01010101, 0x00FF00FF, 0x0000F00F, 0xF000000F, 0x7FFFFFFE }
-- stylua: ignore
local SPARSE_MASKS = {
  0x0F0F, 0x0303, 0x3003, 0x0707, 0x1F0F, 0x01FF, 0x3333, 0x0107, 0x000F000F, 0x00030003, 0x0F0F0F0F,
  0xF00FF00F, 0xFF0000FF, 0x0001FFFF, 0x00FF01FF,
}

local function noise(lane, seed)
  local bits = (lane + 1 + 100 * seed) * 0x9E3779B97F4A7C15
  return (bits ~ bits >> 31) * 0xBF58476D1CE4E5B9 >> 40
end

-- stylua: ignore
local SHAPES = {
  { "pairs", function(l) return l // 2 end },
  { "quads", function(l) return l // 4 end },
  { "eights", function(l) return l // 8 end },
  { "halves", function(l) return l // 16 end },
  { "of_2", function(l) return l % 2 end },
  { "of_4", function(l) return l % 4 end },
  { "of_8", function(l) return l % 8 end },
  { "of_16", function(l) return l % 16 end },
  { "crossed_pairs", function(l) return l // 4 * 2 + l % 2 end },
  { "mirrored_pairs", function(l) return l // 4 * 2 + (l + 1) // 2 % 2 end },
  { "mixed_pairs", function(l) return l < 16 and l // 2 or l // 4 * 2 + l % 2 end },
  { "half_paired", function(l) return l < 16 and l // 2 or l end },
  { "one_unpaired", function(l) return l == 31 and 16 or l // 2 end },
  { "pairs_by_2", function(l) return l // 2 * 2 end },
  { "pairs_by_8", function(l) return l // 2 * 8 end },
  { "eights_by_32", function(l) return l // 8 * 32 end },
  { "halves_by_32", function(l) return l // 16 * 32 end },
  { "of_2_by_32", function(l) return l % 2 * 32 end },
  { "of_4_by_16", function(l) return l % 4 * 16 end },
  { "quads_by_4", function(l) return l // 4 * 4 end },
  { "crossed_by_8", function(l) return (l // 4 * 2 + l % 2) * 8 end },
  { "one_pair_in_conflict", function(l) return l < 2 and 81 or l // 2 end },
  { "ends_of_4", function(l) return (l + 1) // 2 % 2 end },
  { "one_apart", function(l) return l == 5 and 1 or 0 end },
  { "reversed", function(l) return 31 - l end },
  { "offset_1", function(l) return l + 1 end },
  { "offset_3", function(l) return l + 3 end },
  { "offset_8", function(l) return l + 8 end },
  { "random_4", function(l) return noise(l, 1) % 4 end },
  { "random_16", function(l) return noise(l, 2) % 16 end },
  { "random_64", function(l) return noise(l, 3) % 64 end },
  { "random_1024", function(l) return noise(l, 4) % 1024 end },
  { "random_pairs", function(l) return noise(l // 2, 5) % 64 end },
}

local patterns = {}

local function add(name, element_of, mask)
  local elements = {}
  for lane = 0, 31 do
    elements[lane + 1] = mask >> lane & 1 == 1 and element_of(lane) or -1
  end
  patterns[#patterns + 1] =
    { name = mask == 0xFFFFFFFF and name or ("%s/%x"):format(name, mask), elements = elements }
end

local function add_stride(stride, mask)
  add("stride_" .. stride, function(lane)
    return lane * stride
  end, mask)
end

for _, stride in ipairs(STRIDES) do
  add_stride(stride, 0xFFFFFFFF)
end
for _, shape in ipairs(SHAPES) do
  add(shape[1], shape[2], 0xFFFFFFFF)
end
for _, mask in ipairs(MASKS) do
  for _, stride in ipairs { 0, 1, 8 } do
    add_stride(stride, mask)
  end
  add(SHAPES[1][1], SHAPES[1][2], mask)
end

for _, mask in ipairs(SPARSE_MASKS) do
  add_stride(0, mask)
  add_stride(1, mask)
  add("packed", function(lane)
    local before = 0
    for other = 0, lane - 1 do
      before = before + (mask >> other & 1)
    end
    return before
  end, mask)
end
for seed = 1, 12 do
  local mask = noise(0, seed) << 8 ~ noise(1, seed)
  add("random_" .. seed, function(lane)
    return noise(lane // (1 << seed % 3), seed) % (2 << seed % 4)
  end, seed > 6 and mask & mask >> 3 or mask)
end

return patterns
