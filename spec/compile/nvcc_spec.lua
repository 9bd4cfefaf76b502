local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"

local fails = helpers.fails
local with_nvcc = needs.nvcc and it or pending

local function value_of(kernel, element_type, block)
  local out = lab.array(element_type or "int", 1)
  kernel:bind { grid = 1, block = block or 1, args = { out } }()
  return out[1]
end

local PROGRAM = [[
#include <stdio.h>
namespace ns { template <class T, int N> __global__ void constant(T *out) { *out = N; } }
__global__ void twin(int *out) { *out = 1; }
__global__ void twin(float *out) { *out = 2; }
static __global__ void hidden(int *out) { *out = 3; }
extern "C" __global__ void plain(int *out) { *out = 4; }
namespace { enum Level : char { low }; __global__ void unnamed(int *out, Level) { *out = 5; } }
__device__ int helper(int *out) { return 0; }
int main() { twin<<<1, 1>>>((int *)0); puts("done"); }
]]

describe("a file with host code", function()
  with_nvcc("goes to nvcc, and a plain one to NVRTC", function()
    assert.equal("nvcc", lab.compile { source = PROGRAM }.compiler)
    assert.equal("nvrtc", helpers.kernel("add").module.compiler)
    fails("stdio.h", lab.compile, { source = PROGRAM, compiler = "nvrtc" })
  end)

  with_nvcc("has every kind of kernel found", function()
    local module = lab.compile { source = PROGRAM, kernels = { "ns::constant<float, 256>", "twin(int *)" } }
    assert.equal(256, value_of(module:kernel "ns::constant<float, 256>", "float"))
    assert.equal(1, value_of(module:kernel "twin(int *)"))
    assert.equal(2, value_of(module:kernel "twin(float *)", "float"))
    assert.equal(2, value_of(module:kernel "_Z4twinPf", "float"))
    assert.equal(3, value_of(module:kernel "hidden"))
    assert.equal(4, value_of(module:kernel "plain"))
    local out = lab.array("int", 1)
    module:kernel("unnamed"):bind { grid = 1, block = 1, args = { out, 0 } }()
    assert.equal(5, out[1])
  end)

  with_nvcc("finds a kernel that shares its name with a host function, or takes a function", function()
    local source = [[
      __global__ void both(int *out) { *out = 1; }
      void both(int *out, int blocks) { both<<<blocks, 1>>>(out); }
      __device__ int two(int) { return 2; }
      template <int (*f)(int)> __global__ void apply(int *out) { *out = f(0); }
      void launch() { apply<two><<<1, 1>>>(nullptr); }]]
    local module = lab.compile { source = source, kernels = { "both", "apply<&two>" } }
    assert.same({ 1, 2 }, { value_of(module:kernel "both"), value_of(module:kernel "apply<&two>") })
    fails("It has: apply<&two>, both.", module.kernel, module, "other")
  end)

  with_nvcc("may launch kernels from kernels #gpu #cupti", function()
    local given = {
      source = [[
        __global__ void child(int *out) { *out = 6; }
        __global__ void parent(int *out) { child<<<1, 1>>>(out); }
        void start(int *out) { parent<<<1, 1>>>(out); }]],
      name = "parent",
      options = { "-rdc=true" },
    }
    assert.equal(6, value_of(lab.kernel(given)))
    local out = lab.array("int", 1)
    given.name = "start"
    lab.host(given):bind { args = { out } }()
    assert.equal(6, out[1])
    local profile = lab.profile(helpers.add(lab.array("float", 64), 1))
    assert.equal(64, profile.flops)
    assert.is_true(profile.bank_conflicts == 0 or profile.notes[1]:find "kernels from kernels" ~= nil)
  end)

  with_nvcc("compiles for the instructions of one chip", function()
    local source = '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }\nint main() {}'
    helpers.contains(lab.kernel({ source = source, arch = "sm_90a" }).module.ptx, ".target sm_90a")
  end)

  with_nvcc("lists its kernels for a wrong name, templates too", function()
    fails(
      "It has: hidden, plain, twin(float*), twin(int*), unnamed, ns::constant<class T, int N>.",
      lab.kernel,
      { source = PROGRAM, name = "twins" }
    )
    fails("is no C++ name", lab.kernel, { source = PROGRAM, name = "twin; int x" })
  end)

  with_nvcc("has a real error reported once, at its line", function()
    local folder <close> = process.temp_dir()
    local file = folder:write("bad.cu", "#include <stdio.h>\n\n__global__ void k() { missing(); }\n")
    local message = fails(file .. ':3: error: identifier "missing"', lab.kernel, { file = file, name = "k" })
    assert.equal(1, select(2, message:gsub("error", "")))
    assert.is_nil(message:find "stdio")
    folder:write("bad.cu", '#include <stdio.h>\n#include "absent.h"\n')
    helpers.contains(fails("absent.h", lab.kernel, { file = file }), file .. ":2:")
  end)

  with_nvcc("takes defines as NVRTC does", function()
    local function defined(text, defines, options)
      local source = text .. "\n__global__ void k(int *o) { *o = T + size; }\nint main() {}"
      return value_of(lab.kernel { source = source, defines = defines, options = options })
    end
    assert.equal(34, defined("", { T = 32.0, size = "max(1,2)" }))
    assert.equal(
      9,
      defined(
        "",
        { T = "AA", size = "BB" },
        { "-Xcompiler", "-DUNUSED", "-DAA=max(1, 2)", "-D", 'BB=sizeof("a $b\\"c")' }
      )
    )
    fails("(source):1 defines T itself", defined, "#define T 1", { T = 2, size = 1 }, { "-w" })
    fails("defines T itself", defined, "#undef T\n#define T 1", { T = 2, size = 1 })
  end)

  with_nvcc("gives the same resources and lines as NVRTC #cupti", function()
    local function build(compiler)
      local kernel =
        lab.kernel { file = "../../kernels/transpose.cu", defines = { PAD = 0 }, compiler = compiler }
      local args = { lab.array("float", 64 * 64):random(), lab.array("float", 64 * 64), 64 }
      local finding
      for _, each in
        ipairs(lab.profile(kernel:bind { grid = { 2, 2 }, block = { 32, 8 }, args = args }).findings)
      do
        finding = each.id == "bank_conflicts" and each or finding
      end
      return { kernel.parameters, kernel.shared_bytes, finding.id, finding.file, finding.line }
    end
    local _ <close> = helpers.using "sim"
    local expected = build "nvrtc"
    assert.is_number(expected[5])
    assert.same(expected, build "nvcc")
  end)

  with_nvcc("is served from the cache until a header changes", function()
    local folder <close> = process.temp_dir()
    local file =
      folder:write("src/k.cu", '#include "../h.h"\n__global__ void k(int *o) { *o = V; }\nint main() {}')
    local function build(value)
      folder:write("h.h", "#define V " .. value)
      local kernel = lab.kernel { file = file }
      return { value_of(kernel), kernel.module.cached, kernel.module.compiler }
    end
    assert.same(
      { { 1, false, "nvcc" }, { 1, true, "nvcc" }, { 2, false, "nvcc" } },
      { build(1), build(1), build(2) }
    )
  end)

  with_nvcc("lends the headers beside it to no other header", function()
    local folder <close> = process.temp_dir()
    folder:write("src/config.h", "#define OWN 1")
    folder:write("library/deep/api.h", '#include "config.h"')
    folder:write("library/config.h", "#define THEIRS 20")
    local rest = "\n#include <deep/api.h>\n__global__ void k(int *o) { *o = OWN + THEIRS; }\nint main() {}"
    local file = folder:write("src/k.cu", ' # include "config.h"' .. rest)
    assert.equal(21, value_of(lab.kernel { file = file, include = folder.path .. "/library" }))
    folder:write(
      "src/k.cu",
      '#define NAME "config.h"\n#include NAME\n__global__ void k(int *o) { *o = OWN; }'
    )
    assert.equal(1, value_of(lab.kernel { file = file, compiler = "nvcc" }))
  end)

  it("says what is missing where there is no nvcc", function()
    local code = ("lab.compile { source = %q }"):format(PROGRAM)
    local result = process.cudalab({ "-e", code }, { env = { CUDALAB_NVCC = "0" } })
    helpers.contains(result.stderr, "stdio.h")
    helpers.contains(result.stderr, "nvcc could not try")
  end)

  with_nvcc("may use CUB, cooperative groups and half types", function()
    local kernel = lab.kernel {
      source = [[
        #include <cooperative_groups.h>
        #include <cub/cub.cuh>
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        __global__ void total(float *out) {
          __shared__ cub::BlockReduce<float, 64>::TempStorage room;
          unsigned rank = cooperative_groups::this_thread_block().thread_rank();
          float sum = cub::BlockReduce<float, 64>(room).Sum(float(__half(rank)) + float(__nv_bfloat16(1.0f)));
          if (rank == 0) *out = sum;
        }]],
    }
    assert.equal(63 * 32 + 64, value_of(kernel, "float", 64))
  end)

  it("may use wmma #gpu", function()
    local kernel = lab.kernel {
      source = [[
        #include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void square(const half *x, float *out) {
          fragment<matrix_a, 16, 16, 16, half, row_major> a;
          fragment<matrix_b, 16, 16, 16, half, row_major> b;
          fragment<accumulator, 16, 16, 16, float> c;
          fill_fragment(c, 0);
          load_matrix_sync(a, x, 16);
          load_matrix_sync(b, x, 16);
          mma_sync(c, a, b, c);
          store_matrix_sync(out, c, 16, mem_row_major);
        }]],
    }
    local out = lab.array("float", 256)
    kernel:bind { grid = 1, block = 32, args = { lab.array("half", 256):fill(3), out } }()
    assert.is_true(lab.allclose(out, 16 * 9))
  end)
end)

describe("files as people save them", function()
  local function run(prefix, quote)
    local name = "a b'c" .. quote .. "d $(touch x) `touch x`,\\ שלום"
    local folder <close> = process.temp_dir()
    local function save(file, text)
      -- NVRTC takes no byte order mark in a header.
      local mark = (prefix ~= "" or not file:find "%.h$") and "\xEF\xBB\xBF" or ""
      return folder:write(name .. "/" .. file, mark .. text:gsub("\n", "\r\n"))
    end
    save("near.h", "// קרוב\n#define NEAR \\\n 1\n")
    save("inc $HOME/far.h", "/* caf\xE9 */ __device__ __noinline__ int far() { return 2; }")
    save(
      "ק 'x'.cu",
      '#!/bin/false\n#include "near.h"\n#include <far.h>\n// 核\n'
        .. "__global__ void k(int *o) { o[0] = NEAR + far(); o[1] = __LINE__; }\n"
        .. prefix
    )
    local script = save(
      "run.lua",
      [[#!/usr/bin/env cudalab
      local lab = require "cudalab" -- ניסוי
      local out = lab.array("int", 2)
      local kernel = lab.kernel { file = "ק 'x'.cu", include = "inc $HOME" }
      kernel:bind { grid = 1, block = 1, args = { out } }()
      print(out[1], out[2], kernel.module.compiler)
    ]]
    )
    local result = process.cudalab(
      { script },
      { cwd = folder.path, env = { CUDALAB_QUIET = 1, TMPDIR = folder.path .. "/" .. name } }
    )
    assert.equal("", result.stderr)
    assert.is_nil(lfs.attributes(folder.path .. "/x"))
    return result.stdout
  end

  it("compile with NVRTC", function()
    assert.equal("3\t5\tnvrtc\n", run("", ""))
  end)

  with_nvcc("compile with nvcc", function()
    assert.equal("3\t5\tnvcc\n", run("int main() {}", '"'))
  end)

  describe("in Shift-JIS", function()
    local HYOU = "\x95\x5C" -- one character, whose second byte is a backslash's

    local function kernel_with(text, compiler)
      local source = "__global__ void k(int *out) {\n*out = 1;\n" .. text .. "\n}"
      return lab.kernel { source = source, compiler = compiler }
    end

    for compiler, test in pairs { nvrtc = it, nvcc = with_nvcc } do
      test("are refused with " .. compiler .. " where a comment would swallow code", function()
        for _, ending in ipairs { "\n", "\r\n", " \t\n" } do
          local text = "// " .. HYOU .. ending .. "*out = 2;"
          fails("(source):3: this // comment would swallow the next line", kernel_with, text, compiler)
        end
      end)

      test("compile with " .. compiler .. " where none would", function()
        local text = "// @\n// @.\n// @\n\n/* // @\n*/ *out = 2; // commented out: \\\n*out = 3;"
        assert.equal(2, value_of(kernel_with(text:gsub("@", { ["@"] = HYOU }), compiler)))
      end)
    end

    it("have the line named, in a directive, a continued comment or a header", function()
      fails(":3: this //", kernel_with, "#define A 1 // " .. HYOU .. "\n#define B 2")
      fails(":4: this //", kernel_with, "// " .. HYOU .. "\n// " .. HYOU .. "\n*out = 2;")
      local folder <close> = process.temp_dir()
      local header = folder:write("a.h", "\n// " .. HYOU .. "\n#define A 2\n")
      local file = folder:write("k.cu", '#include "a.h"\n__global__ void k(int *out) { *out = A; }')
      fails(header .. ":2: this //", lab.kernel, { file = file })
    end)

    it("fail the row whose build saw such a header, though a later build mends it", function()
      local folder <close> = process.temp_dir()
      local header = folder:write("a.h", "// " .. HYOU .. "\nint a();\n")
      local file = folder:write("k.cu", '#include "a.h"\n__global__ void k(int *out) { *out = 1; }')
      local out = lab.array("int", 1)
      lfs.touch(header, 1, 1)
      local function build(p)
        if p.n == 2 then
          folder:write("a.h", "int a();\n")
        end
        return lab.kernel({ file = file }):bind { grid = 1, block = 1, args = { out } }
      end
      local rows = lab.sweep({ space = { n = { 1, 2 } }, build = build, samples = 6 }).rows
      assert.same({ "compile_error", "ok" }, { rows[1].status, rows[2].status })
      helpers.contains(rows[1].error, header .. ":1: this //")
    end)

    it("get a warning for a string that such a character would change", function()
      helpers.listen()
      kernel_with '*out = sizeof("é\\n // é\\\nx") + sizeof(R"(\x95\\n)");'
      assert.same({}, helpers.messages)
      kernel_with('*out = sizeof("' .. HYOU .. 'n");')
      helpers.contains(helpers.messages[1], "(source):3: this string is not UTF-8")
    end)
  end)

  it("are refused where a comment ends at a lone CR, which NVRTC reads past", function()
    local source = "__global__ void k(int *out) {\n// one\r\r\n// two\r*out = 2;\n}"
    fails("(source):3: this // comment would swallow the code behind it", lab.kernel, { source = source })
  end)

  it("keep their names in findings #cupti", function()
    local folder <close> = process.temp_dir()
    local file = folder:write(
      'תיקייה/"קובץ".cu',
      "\n__global__ void k(float *x) { x[threadIdx.x * 32] += 1; }"
    )
    local launch =
      lab.kernel { file = file }:bind { grid = 1, block = 256, args = { lab.array("float", 8192) } }
    local places = {}
    for _, finding in ipairs(lab.profile(launch).findings) do
      places[finding.id] = { finding.file, finding.line }
    end
    assert.same({ file, 2 }, places.uncoalesced)
  end)

  with_nvcc("never put an option through a shell", function()
    fails(
      "through a shell",
      lab.compile,
      { source = PROGRAM, compiler = "nvcc", options = { "-Xptxas=-v;true" } }
    )
  end)
end)

describe("nvcc", function()
  it("is killed by Ctrl-C, and leaves no files", function()
    local folder <close> = process.temp_dir()
    local program = folder:write(
      "nvcc",
      ("#!/bin/sh\necho $$ >%s/pid\nkill -INT $PPID\nexec sleep 100\n"):format(folder.path)
    )
    assert.equal(0, process.run({ "chmod", "+x", program }).status)
    assert(lfs.mkdir(folder.path .. "/tmp"))
    local result = process.cudalab(
      { "-e", 'lab.compile { source = "", compiler = "nvcc" }' },
      { env = { CUDALAB_NVCC = program, TMPDIR = folder.path .. "/tmp" }, timeout = 60 }
    )
    assert.equal(130, result.status)
    assert.is_nil(lfs.attributes("/proc/" .. folder:read("pid"):match "%d+"))
    assert.is_true(lfs.rmdir(folder.path .. "/tmp"))
  end)

  for _, signal in ipairs { { "HUP", 1 }, { "INT", 2 }, { "TERM", 15 } } do
    local name, number = table.unpack(signal)
    it(("does not outlive a program's build that SIG%s ends, nor do its files"):format(name), function()
      local folder <close> = process.temp_dir()
      -- The signal comes once each file's nvcc has a child, or soon where there is only one processor.
      local script = [[#!/bin/sh
        sleep 20 &
        cd "%s"
        echo $$ $! >>pids
        if mkdir first; then
          for i in $(seq 50); do [ $(wc -l <pids) = 2 ] || sleep 0.01; done
          kill -%s $PPID
        fi
        wait
      ]]
      local program = folder:write("nvcc", script:format(folder.path, name))
      assert.equal(0, process.run({ "chmod", "+x", program }).status)
      assert(lfs.mkdir(folder.path .. "/tmp"))
      local result = process.cudalab(
        { "run", "--device", "sim", folder:write("a.cu", ""), folder:write("b.cu", "") },
        { env = { CUDALAB_NVCC = program, TMPDIR = folder.path .. "/tmp" }, timeout = 60 }
      )
      assert.equal(128 + number, result.status)
      for pid in folder:read("pids"):gmatch "%d+" do
        assert.is_nil(lfs.attributes("/proc/" .. pid .. "/exe"))
      end
      assert.is_true(lfs.rmdir(folder.path .. "/tmp"))
    end)
  end

  it("leaves no folder of a script that exits without closing its state", function()
    local folder <close> = process.temp_dir()
    local code = 'kept = require("cudalab.core").scratch_folder { ["a/b"] = "" } os.exit(3)'
    assert.equal(3, process.cudalab({ "-e", code }, { env = { TMPDIR = folder.path } }).status)
    assert.equal("", process.run({ "ls", "-A", folder.path }).stdout)
  end)
end)
