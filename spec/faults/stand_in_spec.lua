-- The checks that the other specs rely on must be able to fail.

local helpers = require "spec.support.helpers"
local hosted = require "spec.support.hosted"
local stand_in = require "spec.faults.stand_in"

describe("the stand-in driver", function()
  local OPEN = 'local context = host.driver("cuCtxCreate_v2", true, 0, 0) '
  local ALLOCATE = 'local memory = host.driver("cuMemAlloc_v2", true, 64) '
  local FREE = 'host.driver("cuMemFree_v2", memory) '

  it("lets a careful program be", function()
    assert.equal("", hosted.output(OPEN .. ALLOCATE .. FREE, { env = stand_in.env() }))
  end)

  for complaint, code in pairs {
    ["the process ends with: context 1, device memory 1"] = OPEN .. ALLOCATE,
    ["there is no device memory"] = OPEN .. ALLOCATE .. FREE .. FREE,
    ["no context is current"] = ALLOCATE,
    ["the wrong context is current"] = OPEN .. ALLOCATE .. OPEN .. FREE,
    ["a context is popped and none was pushed"] = 'host.driver("cuCtxPopCurrent_v2", true)',
  } do
    it("complains: " .. complaint, function()
      local result = hosted.run("host.driver('cuInit', 0) " .. code, { env = stand_in.env() })
      assert.equal(134, result.status)
      helpers.contains(result.stderr, complaint)
    end)
  end
end)
