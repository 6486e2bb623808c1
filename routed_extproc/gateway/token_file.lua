-- Sends the token in FILE as HEADER. It reads the file for each request: Envoy's own watch on a secret needs a second
-- file beside the configuration, and a token that is there when it starts. The read blocks Envoy's thread, so the file
-- belongs on a local disk.
local FAULT = 'is missing, unreadable, empty, or holds more than a token'
local complained = false

local function read_token()
  local file = io.open(FILE, 'rb')
  if not file then return nil end
  local text = file:read(2 ^ 15) or ''
  file:close()
  -- One word. So a service account's key file, named here by mistake, is never sent.
  return text:gsub('^\239\187\191', ''):gsub('^Bearer ', ''):match('^%s*([%w._~+/=|:-]+)%s*$')
end

function envoy_on_request(request)
  local token = read_token()
  if token then
    complained = false
    return request:headers():replace(HEADER, PREFIX .. token)
  end
  if not complained then request:logErr('tokenFile ' .. FILE .. ' ' .. FAULT) end
  complained = true
  request:respond({[':status'] = '503'}, "The tier's upstream.tokenFile " .. FAULT)
end
