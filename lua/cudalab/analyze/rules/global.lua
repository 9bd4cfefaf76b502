--- The findings on how a kernel uses global and local memory.

local format = require "cudalab.base.format"
local load = require "cudalab.analyze.load"
local padding = require "cudalab.analyze.padding"
local tables = require "cudalab.base.tables"
local verdict = require "cudalab.analyze.verdict"

local rules = {}

local SECTOR_BYTES, SECTORS_PER_LINE, WIDEST_REQUEST = 32, 4, 512
--- Waste below this share of the ideal is not worth a change, and nor is waste that is little of L1's work.
local SECTOR_WASTE, NOTICEABLE = 0.5, 0.1
--- L1 absorbs the waste where this share of it does not reach L2.
local KEPT_IN_L1 = 0.75
--- Reading each byte so many times is reuse that a tile could serve. It matters where the loads are so many
--- times the input and the output together.
local REUSE, MANY_LOADS, READS_FROM_DRAM = 8, 2, 1.25
--- Arithmetic that is busier than this is fed well enough.
local WELL_FED = 0.4
--- A request is narrow below this share of the widest. That matters where warps wait for memory for this
--- share of their time, or where this share of the instructions are accesses, which each come with so many
--- others.
local NARROW, WAITING, MANY_ACCESSES, ACCESS_INSTRUCTIONS = 0.6, 0.3, 0.05, 10
--- Nothing waits for a store, but where they are fewer of the instructions than this, other work hides them.
local SOME_STORES = 0.01
--- Requests of a float for each lane are often good enough, so they are named only for a clear gain.
local FLOAT_SHARE, SURE_GAIN = 0.25, 1.25
--- L2 misleads where it is at least so busy, and DRAM sees less than this share of the data.
local BUSY_L2, KEPT_IN_L2 = 0.3, 0.6
--- Updates of one address keep L2's atomic unit a third busy.
local BUSY_ATOMICS = 0.25
--- Such a unit takes about a cycle for a sector, and L2 has one for every one to four SMs. So where atomics
--- are spread evenly, none works for so many cycles for each sector that an SM sends.
local UNEVEN_CYCLES = 6
--- A sector has room for no more elements than this, so more updates of it are of the same ones.
local MANY_UPDATES = 16
local CROWDED_WAVEFRONTS, RETRYING_LANES = padding.CROWDED_WAVEFRONTS, 20

---@param counts table<string, number>
---@return number
local function atomic_sectors(counts)
  return counts.global_atomics > 0
      and counts.global_sectors - counts.global_load_sectors - counts.global_store_sectors
    or 0
end

--- What a line moves beyond its need.
---@class cudalab.Scatter
---@field sectors number
---@field ideal number
---@field passes number through L1, beyond the least
---@field atomics number the sectors of atomics among `sectors`

--- Nil where the line wastes too little. Lanes that lie side by side but start inside a sector waste less
--- than one sector of each request.
---@param counts table<string, number>
---@param with_atomics boolean
---@return cudalab.Scatter?
local function scatter_of(counts, with_atomics)
  local sectors, ideal, lines = counts.global_sectors, counts.global_sectors_ideal, counts.global_lines
  local requests, atomics = counts.global_load_requests + counts.global_store_requests, atomic_sectors(counts)
  if with_atomics then
    requests = requests + counts.global_atomics
  else -- the counts do not part the ideals and the lines, so the atomics are given the least and the most
    sectors, ideal, lines, atomics = sectors - atomics, ideal - counts.global_atomics, lines - atomics, 0
  end
  local fewest_lines = math.max(ideal / SECTORS_PER_LINE, requests)
  return ideal > 0
      and sectors > (1 + SECTOR_WASTE) * ideal
      and sectors - ideal >= requests
      and { sectors = sectors, ideal = ideal, passes = math.max(lines - fewest_lines, 0), atomics = atomics }
    or nil
end

--- Whether one of L2's atomic units is busy, and with far more than its share.
---@param self cudalab.Load
---@return boolean
local function has_hot_unit(self)
  local cycles = self.busy.atomics * self.seconds * self.info.clock
  return self.busy.atomics >= BUSY_ATOMICS
    and cycles >= UNEVEN_CYCLES * atomic_sectors(self.counts) / self.info.sm_count
end

--- Whether atomics go to a few places again and again, as a histogram's do. No order of threads helps those.
---@param self cudalab.Load
---@return boolean
local function updates_bins(self)
  local output = self.kernel.output_bytes
  if not output then
    return has_hot_unit(self)
  end
  return SECTOR_BYTES * atomic_sectors(self.counts) > MANY_UPDATES * output
end

---@param self cudalab.Load
---@return cudalab.Observation?
function rules.uncoalesced(self)
  local with_atomics, passes, atomics = not updates_bins(self), 0, 0
  local by_line = {}
  local line, waste = load.worst_line(self, function(counts, own)
    local scatter = scatter_of(counts, with_atomics)
    if scatter then
      by_line[own], passes, atomics = scatter, passes + scatter.passes, atomics + scatter.atomics
      return scatter.sectors - scatter.ideal
    end
  end)
  passes = math.max(passes, waste / SECTORS_PER_LINE)
  if not line or passes < NOTICEABLE * self.l1_work then
    return nil
  end
  local counts, sectors, worst = line.counts, self.counts.global_sectors, by_line[line]
  local loads = (counts.global_load_requests or 0) > 0
  local stores = (counts.global_store_requests or 0) > 0 or worst.atomics > 0
  local factor = worst.sectors / worst.ideal
  local stays_in_l1 = (self.kernel.l2_bytes or math.huge) <= SECTOR_BYTES * (sectors - KEPT_IN_L1 * waste)
  return {
    message = ("%s global memory in scattered pieces: %s times the sectors it needs"):format(
      loads == stores and "accesses" or loads and "reads" or "writes",
      format.number("%.3g", factor)
    ),
    evidence = ("%s sectors where %s would do"):format(
      format.count(worst.sectors),
      format.count(worst.ideal)
    ),
    advice = "Give neighbouring threads neighbouring addresses, or stage the data in shared memory.",
    line = line,
    is_harmless = factor <= 2,
    needs_gain = factor <= 2 and stays_in_l1,
    remaining = {
      l1 = 1 - passes / self.l1_work,
      l2 = math.min(1 - waste / sectors, math.max(1 - passes / math.max(self.counts.global_lines, 1), 0)),
      atomics = 1 - math.min(atomics, waste) / math.max(atomic_sectors(self.counts), 1),
      dram = math.min(
        SECTOR_BYTES * (sectors - waste) / math.max(self.kernel.dram_bytes or 0, 1),
        load.needed_share(self)
      ),
    },
  }
end

--- Registers that spill, and arrays that are indexed at run time, both go to local memory.
---@param self cudalab.Load
---@return cudalab.CountedLine?
---@return table<string, number> remaining
local function local_traffic(self)
  local sectors = self.local_sectors
  local outside = 1 - sectors / math.max(sectors + self.counts.global_sectors, 1)
  local l1 = 1 - sectors / SECTORS_PER_LINE / self.l1_work
  local line = load.worst_line(self, function(counts)
    return counts.local_sectors
  end)
  local dram = self.kernel.input_bytes and math.max(load.needed_share(self), outside) or outside
  return line, { l1 = l1, l2 = outside, dram = dram, issue = l1 }
end

local FEWER_VALUES = "fewer values alive at once: a smaller tile for each thread, or less unrolling."
local SPILL_ADVICE = {
  hardware = "A thread can have no more registers. Keep " .. FEWER_VALUES,
  block = "A block of this size can have no more registers. Use a smaller block, or keep " .. FEWER_VALUES,
  cubin = "Build the CUBIN again with more registers allowed, or with " .. FEWER_VALUES,
  max_registers = "Raise max_registers, or keep " .. FEWER_VALUES,
  launch_bounds = "Loosen __launch_bounds__, or keep " .. FEWER_VALUES,
}

---@param self cudalab.Load
---@return cudalab.Observation?
function rules.spills(self)
  local kernel, line, remaining = self.kernel, local_traffic(self)
  return (kernel.spill_bytes or 0) > 0
      and {
        message = "spills registers to local memory",
        evidence = ("%d bytes for each thread, at %d registers"):format(kernel.spill_bytes, kernel.registers),
        advice = SPILL_ADVICE[kernel.register_limit] or ("Keep " .. FEWER_VALUES),
        line = line,
        remaining = remaining,
      }
    or nil
end

---@param self cudalab.Load
---@return cudalab.Observation?
function rules.local_memory(self)
  local kernel, line, remaining = self.kernel, local_traffic(self)
  local advice = "Index its arrays by constants, in unrolled loops, so that they can stay in registers."
  return line
      and (kernel.spill_bytes or 0) == 0
      and remaining.l1 <= 1 - NOTICEABLE
      and {
        message = "keeps a thread's own data in local memory",
        evidence = format.bytes(kernel.local_bytes or 0) .. " of traffic",
        advice = kernel.spill_bytes and advice
          or advice .. " If they are, registers spill: keep " .. FEWER_VALUES,
        line = line,
        remaining = remaining,
      }
    or nil
end

---@param self cudalab.Load
---@return cudalab.Observation?
local function global_contention(self)
  local line, requests = load.worst_line(self, function(counts)
    return counts.global_atomics
  end)
  local _, sectors = load.worst_line(self, atomic_sectors)
  return (has_hot_unit(self) or self.busy.atomics >= BUSY_ATOMICS and updates_bins(self))
      and {
        message = "has atomics that wait for each other at a few addresses",
        evidence = ("%sthe busiest of L2's atomic units works %s of the time"):format(
          requests > 0 and format.count(requests) .. " requests; " or "",
          format.percent(self.busy.atomics)
        ),
        advice = "Combine first, by shuffles in each warp or in a block's own copy in shared memory, and "
          .. "let each block make its atomics once.",
        line = line,
        remaining = { atomics = 0, l2 = 0, l1 = 1 - sectors / math.max(self.counts.global_sectors, 1) },
        ends_waits = true,
      }
    or nil
end

--- An atomic on floats is a loop that each lane leaves once it has had its turn.
---@param self cudalab.Load
---@return cudalab.Observation?
local function shared_contention(self)
  local line, wavefronts = load.worst_line(self, function(counts, own)
    return counts.shared_atomic_wavefronts - padding.atomic_conflicts(own)
  end)
  local each, lanes = wavefronts / math.max(self.counts.shared_atomics, 1), self.kernel.active_lanes or 32
  return line
      and wavefronts >= self.l1_work / 2
      and (each > CROWDED_WAVEFRONTS or lanes < RETRYING_LANES)
      and {
        message = "has atomics that wait for each other in shared memory",
        evidence = each > CROWDED_WAVEFRONTS and format.number("%.3g wavefronts for each request", each)
          or format.number("lanes try again and again, %.1f of 32 at a time", lanes),
        advice = "Keep several copies, so that lanes seldom meet, or combine equal addresses in the "
          .. "warp first.",
        line = line,
        remaining = { l1 = 1 - wavefronts / self.l1_work, issue = 0 },
      }
    or nil
end

---@param self cudalab.Load
---@return cudalab.Observation?
function rules.atomic_contention(self)
  return global_contention(self) or shared_contention(self)
end

---@param counts table<string, number>
---@return number
local function loaded_sectors(counts)
  return counts.global_load_sectors
end

---@param self cudalab.Load
---@return cudalab.Observation?
local function repeated_from_dram(self)
  local kernel = self.kernel
  local times = kernel.input_bytes and (kernel.dram_read_bytes or 0) / math.max(kernel.input_bytes, 1) or 0
  local share = load.needed_share(self)
  return times >= READS_FROM_DRAM
      and self.input_bytes > 0
      and self.busy.dram >= verdict.BUSY
      and {
        message = format.number("reads its input %.2g times from DRAM", times),
        evidence = ("it moves %s, where %s must move"):format(
          format.bytes(kernel.dram_bytes),
          format.bytes(self.needed_bytes)
        ),
        advice = self.reuse < REUSE
            and "Merge the passes over the data, or keep it in registers or shared memory between them."
          or "Use larger tiles, or order the blocks so that those which run together share their data.",
        line = load.worst_line(self, loaded_sectors),
        remaining = { dram = share, l2 = share, l1 = share },
      }
    or nil
end

---@param self cudalab.Load
---@return cudalab.Observation?
local function repeated_from_caches(self)
  local counts, kernel = self.counts, self.kernel
  local shares = kernel.utilization or kernel.estimated_utilization or {}
  if
    math.max(self.busy.arithmetic, shares.tensor or 0, shares.fp64 or 0) >= WELL_FED
    or not (kernel.input_bytes and kernel.dram_read_bytes)
    or self.input_bytes == 0
  then
    return nil
  end
  local input = self.input_bytes
  local least = math.max(REUSE, MANY_LOADS * (1 + (kernel.output_bytes or 0) / input))
  local line, wavefronts = load.worst_line(self, function(own)
    return own.shared_wavefronts_ideal - own.shared_atomics
  end)
  local from_shared = SECTORS_PER_LINE * SECTOR_BYTES * wavefronts / input
  local remaining = { l1 = 0, l2 = 0, issue = 0, dram = load.needed_share(self) }
  if wavefronts > counts.global_lines and counts.shared_atomics == 0 and self.busy.l1 >= self.busy.l2 then
    return from_shared >= least
        and not load.has_short_steps(self)
        and {
          message = ("reads each value about %s times from shared memory"):format(
            format.count(from_shared // 1)
          ),
          evidence = ("%s of it for %s of input"):format(
            format.bytes(from_shared * input),
            format.bytes(input)
          ),
          advice = "Let each thread compute several results, so that a value in a register serves them all.",
          line = line,
          remaining = remaining,
        }
      or nil
  end
  return self.reuse >= least
      and {
        message = ("loads each value about %s times"):format(format.count(self.reuse // 1)),
        evidence = ("%s of loads for %s of input"):format(
          format.bytes(self.loaded_bytes),
          format.bytes(input)
        ),
        advice = wavefronts > 0 and "Use larger tiles, so that each load serves more results."
          or "Load a tile into shared memory once, or let each thread compute several results from the "
            .. "same values.",
        line = load.worst_line(self, loaded_sectors),
        remaining = remaining,
      }
    or nil
end

---@param self cudalab.Load
---@return cudalab.Observation?
function rules.repeated_reads(self)
  return tables.sorted_by(
    tables.join({ repeated_from_dram(self) }, { repeated_from_caches(self) }),
    function(seen)
      return -(load.speedup(self, seen) or 1)
    end
  )[1]
end

--- DRAM is kept busy by the bytes that are on their way, and each thread waits for its own few. And where
--- arithmetic is the limit, each access and its address take issue slots from it.
---@param self cudalab.Load
---@return cudalab.Observation?
function rules.narrow_access(self)
  local counts = self.counts
  local is_load = self.input_bytes > 0 and counts.global_load_sectors >= counts.global_store_sectors / 2
  local kind = is_load and "global_load" or "global_store"
  local bytes = SECTOR_BYTES * counts[kind .. "_sectors"] / math.max(counts[kind .. "_requests"], 1)
  local waits = self.stalls.long_scoreboard + self.stalls.lg_throttle + self.stalls.drain
  local accesses = (counts.global_load_requests + counts.global_store_requests)
    / math.max(counts.instructions, 1)
  local is_streaming = self.reuse < REUSE
  local matters = waits >= WAITING
    or (not is_load and counts.global_store_requests >= SOME_STORES * counts.instructions)
    or (bytes <= WIDEST_REQUEST / 8 and accesses >= MANY_ACCESSES)
  if not is_streaming then
    matters = self.kernel.input_bytes ~= nil and self.busy.arithmetic >= WELL_FED
  end
  local share = bytes / WIDEST_REQUEST
  return bytes > 0
      and not self.is_fed
      and share < NARROW
      and matters
      and {
        message = ("%s only %s for each warp at a time"):format(
          is_load and "loads" or "stores",
          format.bytes(bytes // 1)
        ),
        evidence = ("a warp can move %d bytes at once"):format(WIDEST_REQUEST),
        advice = "Give each thread several elements, and move them 16 bytes at a time, as a float4 or a "
          .. "uint4, where the address is aligned to that.",
        line = load.worst_line(self, function(own)
          return own[kind .. "_requests"]
        end),
        remaining = {
          l2 = 0,
          l1 = share,
          issue = is_streaming and math.max(1 - ACCESS_INSTRUCTIONS * accesses, share) or share,
        },
        most = 1 / share,
        least = share >= FLOAT_SHARE and SURE_GAIN or nil,
        ends_waits = true,
      }
    or nil
end

--- It changes nothing in the kernel, but it tells a reader who judges by DRAM's roof not to.
---@param self cudalab.Load
---@return cudalab.Observation?
function rules.fits_in_l2(self)
  local kernel, info = self.kernel, self.info
  local traffic = kernel.l2_bytes or SECTOR_BYTES * self.counts.global_sectors
  local footprint = kernel.footprint or traffic
  local is_streamed = not self.is_fed and (self.reuse < REUSE or (kernel.dram_read_bytes or 0) == 0)
  return (
    kernel.limiter == "dram"
    or kernel.limiter == "l2"
    or (kernel.limiter == "latency" and self.busy.l2 >= BUSY_L2)
  )
      and footprint <= info.l2_bytes
      and is_streamed
      and (kernel.dram_bytes or math.huge) < KEPT_IN_L2 * math.min(traffic, footprint)
      and {
        message = "has data that fits in L2, so DRAM's roof and the intensity say little of it",
        evidence = ("%s %s, of which %s reach DRAM, and L2 holds %s"):format(
          format.bytes(footprint),
          kernel.footprint and "of data" or "between L2 and the SMs",
          format.bytes(kernel.dram_bytes),
          format.bytes(info.l2_bytes)
        ),
        advice = "Judge it against L2's roof, or use a problem several times the size of L2.",
        most = 1,
      }
    or nil
end

return rules
