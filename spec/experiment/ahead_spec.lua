local core = require "cudalab.core"
local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local process = require "spec.support.process"
local tables = require "cudalab.runtime.tables"

local SOURCE = "__global__ void add(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] += AMOUNT; }"

describe("a sweep's compiles", function()
  local x, log, start, wait = nil, nil, core.start_compile, core.wait_compile
  before_each(function()
    x = lab.array("float", 256):fill(1)
    local letters = ""
    -- As a string behind a function of C's, the log is out of a rehearsal's reach.
    log = coroutine.wrap(function(letter)
      while true do
        letters = letters .. (letter or "")
        letter = coroutine.yield(letters)
      end
    end)
    function core.start_compile(request)
      log "s"
      return start(request)
    end
    function core.wait_compile(job)
      log "w"
      return wait(job)
    end
  end)
  after_each(function()
    core.start_compile, core.wait_compile = start, wait
  end)

  local function kernel(amount)
    return lab.kernel { source = SOURCE, defines = { AMOUNT = amount } }
  end

  local function plain(p)
    return kernel(p.amount):bind { threads = #x, block = p.block or 32, args = { x } }
  end

  local function sweep(build, given)
    given = given or {}
    given.space, given.build, given.samples = given.space or { amount = { 1, 2, 3 } }, build, 6
    return lab.sweep(given)
  end

  it("all start before the first is awaited, and each distinct one once", function()
    local result = sweep(plain, { space = { block = { 32, 64 }, amount = { 1, 2, 3 } } })
    assert.same({ 6, true, "ssswww" }, { #result.rows, result.ok, log() })
  end)

  it("come one by one with ahead = 0", function()
    sweep(plain, { ahead = 0 })
    assert.equal("swswsw", log())
  end)

  it("start ahead for each of two kernels", function()
    sweep(function(p)
      kernel(p.amount + 1000)
      return plain(p)
    end, { space = { amount = { 1, 2, 3, 1, 2, 3, 4, 5 } }, ahead = 4 })
    assert.matches("ss[sw]*ww$", log())
    assert.equal(10, select(2, log():gsub("s", "")))
  end)

  it("leave build a plain function, with variables, caches, pcall and coroutines", function()
    local calls, current, tables_of, order = 0, nil, {}, {}
    local result = sweep(function(p)
      calls, current, order[#order + 1] = calls + 1, p.amount, p.amount
      if not tables_of[p.amount] then
        tables_of[p.amount] = lab.array("float", 32)
        local compiled = select(2, assert(pcall(coroutine.wrap(kernel), p.amount)))
        compiled:bind { grid = 1, block = 32, args = { tables_of[p.amount] } }()
      end
      assert(tables_of[p.amount][1] == p.amount)
      return plain { amount = current }
    end, {
      check = function(p)
        return lab.allclose(x, 1 + p.amount)
      end,
    })
    assert.same({ true, { 1, 2, 3 } }, { result.ok, table.move(order, 1, 3, 1, {}) })
    assert.equal(lab.device().simulated and 3 or #order, calls)
    assert.matches("^sss", log())
  end)

  it("leave nothing behind where a rehearsal is dropped inside a capture", function()
    local result = sweep(function(p)
      return lab.graph(function()
        plain(p)()
      end)
    end)
    helpers.add(x, 1)()
    assert.same({ true, 2 }, { result.ok, x[1] })
  end)

  it("do not let a rehearsal touch the device's data", function()
    local count = lab.array("float", 32)
    local bump = helpers.add(count, 1)
    helpers.listen()
    sweep(function(p)
      bump()
      return plain(p)
    end)
    assert.equal(3, count[1])
    helpers.contains(helpers.messages[1], "build changes an array that it did not make")
  end)

  it("are not shared where build writes a header for each configuration", function()
    local folder <close> = process.temp_dir()
    local path = folder:write("add.cu", '#include "amount.h"\n' .. SOURCE)
    local result = sweep(function(p)
      folder:write("amount.h", "#define AMOUNT " .. p.amount)
      return lab.kernel({ file = path }):bind { threads = #x, block = 32, args = { x } }
    end, {
      check = function(p)
        return lab.allclose(x, 1 + p.amount)
      end,
    })
    assert.is_true(result.ok)
  end)

  it("go back to the core's own afterwards, after an error too", function()
    local before = { core.start_compile, core.wait_compile }
    helpers.fails("the third", sweep, function(p)
      return p.amount == 3 and error "the third" or plain(p)
    end)
    assert.same(before, { core.start_compile, core.wait_compile })
    assert.same(
      { "amount=1", "amount=2" },
      tables.map(lab.partial().rows, function(row)
        return row.name
      end)
    )
  end)
end)
