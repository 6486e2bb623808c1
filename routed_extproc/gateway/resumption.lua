-- Copies a JSON answer's resumption token into metadata. json_to_metadata drops values over 8 KiB, so it only says
-- that there is one. The keys are followed from the top, because a model can write the same ones in a tool's input.
local function token_in(text)
  local keys, depth, at = {}, 0, 1
  while true do
    local start, _, mark = text:find('([{}"])', at)
    if not start then return nil end
    at = start + 1
    if mark == '"' then
      repeat
        local stop, _, found = text:find('(["\\])', at)
        at = stop + (found == '"' and 1 or 2)
      until found == '"'
      if text:find('^%s*:', at) then
        keys[depth] = text:sub(start + 1, at - 2)
      elseif depth == 3 and table.concat(keys, '.', 1, 3) == 'stop_details.resumption.token' then
        return text:sub(start + 1, at - 2)
      end
    else
      depth = depth + (mark == '{' and 1 or -1)
    end
  end
end

local function unescaped(text)
  return (text:gsub('\\/', '/'):gsub('\\u00(%x%x)', function(code) return string.char(tonumber(code, 16)) end))
end

function envoy_on_response(answer)
  local found = answer:streamInfo():dynamicMetadata():get('routed.answer')
  if not (found and found.resumable) then return end
  local body = answer:body()
  local token = token_in(body:getBytes(0, body:length()))
  if token then answer:streamInfo():dynamicMetadata():set('routed.answer', 'resumption', unescaped(token)) end
end
