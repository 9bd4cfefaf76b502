local helpers = require "spec.support.helpers"
local lab = require "cudalab"

local fails, scale = helpers.fails, helpers.scale

describe("lab.compare", function()
  local n, input, out = 1000, nil, nil
  before_each(function()
    input, out = lab.array("float", n):random { min = 1, max = 2 }, lab.array("float", n)
  end)

  local function compare(given)
    given.samples = 6
    return lab.compare(given)
  end

  local function statuses(result)
    local found = {}
    for index, row in ipairs(result.rows) do
      found[index] = row.name .. " " .. row.status
    end
    return found
  end

  it("marks a wrong variant, with the first index, and never lets it win", function()
    local result = compare {
      variants = {
        short = scale(input, out, 2, 700),
        full = scale(input, out, 2),
        again = scale(input, out, 2),
      },
      baseline = "full",
      check = { out },
    }
    assert.same({ "full ok", "again ok", "short wrong" }, statuses(result))
    assert.matches("^index 701 is 0, expected [%d.]+; 300 of 1,000 elements differ", result.rows[3].error)
    assert.same(
      { false, "ok", 1, 0 },
      { result.ok, result.best.status, result.rows[1].speedup, result.rows[2].max_error }
    )
    assert.is_nil(result.rows[3].time)
    helpers.contains(result, "short: wrong: index 701")
    assert.is_true(lab.allclose(out, 0))
  end)

  it("checks work that changes its input from the same start", function()
    local twice = helpers.add(input, 1)
    local variants = {
      { "once", helpers.add(input, 2) },
      {
        "twice",
        function()
          twice()
          twice()
        end,
      },
      { "short", twice },
    }
    assert.same(
      { "once ok", "twice ok", "short wrong" },
      statuses(compare { variants = variants, check = { input } })
    )
  end)

  it("is not fooled by an output that already holds the answer", function()
    local right, lazy = scale(input, out, 2), scale(input, out, 2, 0)
    right()
    local expected = lab.array("float", n):copy(out)
    for _, check in ipairs { { out }, { [out] = expected } } do
      local result =
        compare { variants = { { "right", right }, { "lazy", lazy }, { "also", right } }, check = check }
      assert.same({ "right ok", "lazy wrong", "also ok" }, statuses(result))
      assert.is_true(lab.allclose(out, expected))
    end
  end)

  it("lets the baseline write only part of an output that holds the answer", function()
    local part = scale(input, out, 2, 500)
    part()
    local variants = { { "part", part }, { "same", part }, { "less", scale(input, out, 2, 499) } }
    assert.same(
      { "part ok", "same ok", "less wrong" },
      statuses(compare { variants = variants, check = { out } })
    )
  end)

  it("is not fooled by an output that holds most of the answer", function()
    local right, half = scale(input, out, 2), scale(input, out, 2, n // 2)
    local expected = lab.array("float", n)
    right()
    input[1] = 0.25
    scale(input, expected, 2)()
    for _, check in ipairs { { out }, { [out] = expected } } do
      local result = compare { variants = { { "right", right }, { "half", half } }, check = check }
      assert.same({ "right ok", "half wrong" }, statuses(result))
    end
  end)

  it("keeps an input that the work mostly leaves as it is", function()
    local part = helpers.add(input:sub(1, 10), 1)
    local variants = { { "part", part }, { "same", part }, { "more", helpers.add(input:sub(1, 11), 1) } }
    assert.same(
      { "part ok", "same ok", "more wrong" },
      statuses(compare { variants = variants, check = { input } })
    )
  end)

  it("refuses inputs that work in place leaves as they are", function()
    local kernel =
      lab.kernel { source = "__global__ void k(float *x) { x[blockIdx.x] = fmaxf(x[blockIdx.x], 0); }" }
    local variants = { relu = kernel:bind { grid = n, block = 1, args = { input } } }
    fails("does not change an output", compare, { variants = variants, check = { input } })
  end)

  it("refuses a check that cannot fail", function()
    local variants = { only = scale(input, out, 2) }
    fails("passes before the work has run", compare, {
      variants = variants,
      check = function()
        return true
      end,
    })
    fails("does not change an output", compare, { variants = variants, check = { input } })
    fails("its own expected array", compare, { variants = variants, check = { [out] = out } })
    fails("an empty table", compare, { variants = variants, check = {} })
    fails("so wide", compare, { variants = variants, check = { out }, atol = 1e300 })
  end)

  it("refuses a baseline that fails", function()
    fails(
      "the baseline, only, fails its check: index 1 is",
      compare,
      { variants = { only = scale(input, out, 2) }, check = { [out] = 9 } }
    )
  end)

  it("takes a function, and tolerances", function()
    input:fill(1)
    local variants = { { "exact", scale(input, out, 2) }, { "near", scale(input, out, 2.01) } }
    local by_function = compare {
      variants = variants,
      check = function()
        return lab.allclose(out, 2)
      end,
    }
    assert.matches("^index 1 is 2.00999", by_function.rows[2].error)
    assert.is_true(compare({ variants = variants, check = { [out] = 2 }, rtol = 0.01 }).ok)
  end)

  it("checks variants that have outputs of their own", function()
    local other = lab.array("float", n, { memory = "pinned" })
    local result = compare {
      variants = {
        { "first", scale(input, out, 2), outputs = { out } },
        { "second", scale(input, other, 2), outputs = { other } },
        { "third", scale(input, other, 3), outputs = { other } },
      },
    }
    assert.same({ "first ok", "second ok", "third wrong" }, statuses(result))
  end)

  it("points out zero inputs and an unchecked winner", function()
    local variants = { only = scale(input, out, 2) }
    helpers.contains(compare { variants = variants }, "the winner is unchecked")
    assert.not_matches("all zero", tostring(compare { variants = variants, check = { out } }))
    input:fill(0)
    helpers.contains(compare { variants = variants, check = { out } }, "the inputs are all zero")
  end)

  it("names the faster of two, and the tie of a kernel with itself #cupti", function()
    local large = lab.array("float", 1 << 22):fill(1)
    local whole, part = helpers.add(large, 1), helpers.add(large:sub(1, 1 << 18), 1)
    local result = lab.compare { variants = { { "whole", whole }, { "part", part } }, profile = true }
    assert.same({ "part", {} }, { result.best.name, result.ties })
    assert.is_true(result.best.speedup > 2)
    assert.same({ 1 << 22, "roofline" }, { result.rows[1].profile.flops, result.rows[1].roofline.kind })
    local _ <close> = helpers.using "sim"
    local launch = helpers.add(lab.array("float", 8), 1)
    assert.equal("b", lab.compare({ variants = { { "a", launch }, { "b", launch } } }).ties[1].name)
  end)

  it("explains a mistake in its variants", function()
    local launch = scale(input, out, 2)
    fails("name its baseline: one of a, b", compare, { variants = { b = launch, a = launch } })
    fails("did you mean 'naive'", compare, { variants = { naive = launch }, baseline = "niave" })
    fails("two variants are named 'a'", compare, { variants = { { "a", launch }, { "a", launch } } })
    fails('is { "name", work }', compare, { variants = { launch } })
    fails("variant 'a' must be a launch", compare, { variants = { a = 1 } })
    fails("needs variants", compare, {})
  end)
end)
