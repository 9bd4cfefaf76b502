---@meta _
--- Devices, arrays, textures, streams and work, as in doc/reference.md and doc/data.md.

---@alias cudalab.DeviceSpec
---| "auto" # a GPU, or the simulator where there is none
---| "gpu" # the first GPU, or a shard's own; "gpu:1" is the second
---| "sim" # a simulated H100; "sim:t4" is another model
---| string

---@class cudalab.DeviceInfo
---@field name string as its maker calls it
---@field id string a GPU's UUID
---@field spec string what selects it: "gpu:0", "sim:h100"
---@field arch string what kernels are compiled for: "sm_90"
---@field simulated boolean it is a model on the CPU
---@field driver_version? integer the CUDA version of a GPU's driver: 13000
---@field sm_count integer its multiprocessors
---@field max_threads_per_block integer the most threads in a block
---@field max_threads_per_sm integer the most threads on an SM at once
---@field max_blocks_per_sm integer the most blocks on an SM at once
---@field max_block integer[] the largest block, along x, y and z
---@field max_grid integer[] the largest grid, along x, y and z
---@field registers_per_block integer the most registers for a block
---@field registers_per_sm integer the registers of an SM
---@field shared_per_block integer the most bytes of static shared memory for a block
---@field max_shared_per_block integer the most bytes of shared memory for a block, with the dynamic
---@field shared_per_sm integer the bytes of shared memory in an SM
---@field l2_bytes integer the size of L2
---@field memory_bytes integer the size of its memory
---@field clock number the SMs' clock, in Hz
---@field dram_bandwidth number in bytes per second, theoretical

---@alias cudalab.ElementType
---| "float"
---| "double"
---| "half"
---| "bfloat16"
---| "int"
---| "unsigned"
---| "int8_t"
---| "uint8_t"
---| "int16_t"
---| "uint16_t"
---| "int32_t"
---| "uint32_t"
---| "int64_t"
---| "uint64_t"

---@alias cudalab.Memory
---| "device" # the device's own
---| "pinned" # the host's, which kernels can reach too
---| "pageable" # the host's ordinary memory

---@class cudalab.ArrayOptions
---@field memory? cudalab.Memory where it lives: "device" by default

---@class cudalab.ReadOptions: cudalab.ArrayOptions
---@field offset? number the bytes to skip in a raw file
---@field count? number the elements to read from a raw file: all the rest by default

---@class cudalab.WriteOptions
---@field shape? number[] the dimensions in a .npy file: `shape`, or else the length

---@class cudalab.RandomOptions
---@field seed? integer gives the same values on every device
---@field min? number 0 by default
---@field max? number by default 1, which floats do not reach, or 100 for integers

--- An element passes where |actual − expected| ≤ atol + rtol × |expected|.
---@class cudalab.Tolerance
---@field rtol? number the relative tolerance; the default suits the type
---@field atol? number the absolute tolerance; the default scales with the expected values

---@alias cudalab.Expected cudalab.Array|number[]|number

--- Elements are counted from 1. Reading or assigning one first waits for the whole device.
---@class cudalab.Array: userdata
---@field type cudalab.ElementType of its elements
---@field memory cudalab.Memory where it lives
---@field shape? integer[] of the .npy file that it was read from
---@field [integer] number an element
---@operator len: integer
--- Sets every element.
---@field fill fun(self: self, value: number): cudalab.Array
--- Sets the elements to 0, 1, 2, …
---@field iota fun(self: self): cudalab.Array
--- Sets the elements to uniform random values.
---@field random fun(self: self, options?: cudalab.RandomOptions): cudalab.Array
--- Sets the elements from an array of the same type and length, from a table, or from their bytes.
---@field copy fun(self: self, from: cudalab.Array|number[]|string, stream?: cudalab.Stream): cudalab.Array
--- Gives a view of some elements, counted as `string.sub` counts.
---@field sub fun(self: self, first: number, last?: number): cudalab.Array
--- Gives the elements as a list.
---@field totable fun(self: self): number[]
--- Gives the content as it lies in memory.
---@field bytes fun(self: self): string
--- Writes a .npy file where the path ends so, and otherwise the bare bytes.
---@field save fun(self: self, path: string, options?: cudalab.WriteOptions): cudalab.Array
--- Releases it now, as `<close>` or the collector would.
---@field free fun(self: self)

---@class cudalab.TextureOptions
---@field width? number the texels in a row, for tex2D; without it, read with tex1Dfetch
---@field channels? 1|2|4 the elements in a texel
---@field filter? "point"|"linear" whether it interpolates
---@field address? "clamp"|"border"|"wrap"|"mirror" what lies outside; the last two need `normalized`
---@field normalized? boolean coordinates run from 0 to 1
---@field read? "element"|"fraction" whether 8- and 16-bit integers are read as floats

--- The argument for a cudaTextureObject_t.
---@class cudalab.Texture: userdata
---@field array cudalab.Array what it reads
--- Releases it now, as `<close>` or the collector would.
---@field free fun(self: self)

---@class cudalab.Stream: userdata
--- Waits for what has been issued to it.
---@field sync fun(self: self)
--- Marks the end of what has been issued to it.
---@field record fun(self: self): cudalab.Event
--- Makes what is issued to it from now on wait for an event.
---@field wait fun(self: self, event: cudalab.Event)
--- Releases it now, as `<close>` or the collector would.
---@field free fun(self: self)

---@class cudalab.Event: userdata
--- Releases it now, as `<close>` or the collector would.
---@field free fun(self: self)

--- Calling it issues all that was captured.
---@class cudalab.Graph: userdata
---@overload fun(stream?: cudalab.Stream)
--- Releases it now, as `<close>` or the collector would.
---@field free fun(self: self)

--- Anything that issues operations when it is called.
---@alias cudalab.Work cudalab.Launch|cudalab.Graph|cudalab.Call|fun(stream: cudalab.Stream): any
