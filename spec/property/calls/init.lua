--- Right arguments for every public name.

require "spec.property.calls.objects"
require "spec.property.calls.instruments"

return require("spec.property.calls.catalogue").calls
