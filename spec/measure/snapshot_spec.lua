local helpers = require "spec.support.helpers"
local lab = require "cudalab"

describe("an instrument on a full device", function()
  it("restores from the host, and says so", function()
    local _ <close> = helpers.using "sim:t4"
    local x, ballast = lab.array("float", 1 << 18):fill(5), {}
    local launch = helpers.add(x:sub(1, 8), 1)
    finally(function()
      for _, array in ipairs(ballast) do
        array:free()
      end
    end)
    helpers.listen()
    lab.time(launch)
    assert.same({}, helpers.messages)
    local function add_ballast(bytes) -- untouched, it costs the simulator only addresses
      ballast[#ballast + 1] = lab.array("uint8_t", bytes)
    end
    for power = 30, 20, -1 do
      while pcall(add_ballast, 1 << power) do
        assert.is_true(#ballast < 100)
      end
    end
    lab.time(launch)
    assert.matches("array of 1.* MB, so it is restored from the host .* restore = false", helpers.messages[1])
    assert.equal(5, x[1])
  end)
end)
