--- JSON's strings.

local json = {}

--- Bytes that are no UTF-8 become U+FFFD, because a reader may refuse the whole file over them.
---@param text string
---@return string
function json.string(text)
  local pieces, from = {}, 1
  while true do
    local _, invalid = utf8.len(text, from)
    pieces[#pieces + 1] = text:sub(from, invalid and invalid - 1)
    if not invalid then
      break
    end
    from = invalid + 1
  end
  local escaped = table.concat(pieces, "\u{FFFD}"):gsub('[\0-\31"\\]', function(character)
    return ("\\u%04x"):format(character:byte())
  end)
  return '"' .. escaped .. '"'
end

return json
