-- Copies into metadata what json_to_metadata cannot: the facts in a stream's events, a JSON answer's resumption token
-- and compactions, and whether an answer is its tier's failure, by the tables of dialects/failures.py.
-- IN_EVENTS is a tree of keys whose leaves name facts, and COUNTS has the facts that are numbers. In that tree EACH
-- stands for a list's elements, and TEXT marks what the model wrote, of which only a count of tokens is kept.
local IN_WHOLE = {stop_details = {resumption = {token = 'resumption'}}, usage = {iterations = 'iterations'}}
local ESCAPES = {b = '\b', f = '\f', n = '\n', r = '\r', t = '\t'}

local function closing_quote(text, at)
  while true do
    local quote = text:find('"', at, true)
    if not quote then return nil end
    local before = quote - 1
    while text:byte(before) == 92 do before = before - 1 end
    if (quote - before) % 2 == 1 then return quote end
    at = quote + 1
  end
end

-- Facts are ASCII. One byte that is not UTF-8 would make a whole batch of outcomes unreadable.
local function unescaped(text)
  text = text:gsub('\\(.)(%x?%x?%x?%x?)', function(kind, digits)
    if kind ~= 'u' then return (ESCAPES[kind] or kind) .. digits end
    return string.char(math.min(tonumber(digits, 16) or 255, 255))
  end)
  return (text:gsub('[^ -~]', '?'))
end

-- The string or number that starts here, as text.
local function scalar_at(text, at)
  if text:sub(at, at) ~= '"' then return text:match('^(-?%d[%d.eE+-]*)%s*[,}]', at) end
  local stop = closing_quote(text, at + 1)
  return stop and unescaped(text:sub(at + 1, stop - 1))
end

-- Bytes of the same classes as the character that an escape stands for.
local function alike(kind, digits)
  if kind ~= 'u' then return (ESCAPES[kind] or kind) .. digits end
  local code = tonumber(digits, 16) or 0
  if code < 0x80 then return string.char(code) end
  if code < 0x800 then return string.char(0xC0 + math.floor(code / 0x40), 0x80) end
  if code >= 0xD800 and code < 0xE000 then return code < 0xDC00 and '\240\128' or '\128\128' end
  return string.char(0xE0 + math.floor(code / 0x1000), 0x80, 0x80)
end

local CLASS_OF, WEIGHT_OF = {}, {}
for at = 0, 255 do
  CLASS_OF[at] = tonumber(BYTE_CLASSES:sub(at + 1, at + 1), 16)
  WEIGHT_OF[at] = tonumber(PAIR_WEIGHTS:sub(2 * at + 1, 2 * at + 2), 16)
end

-- As dialects/content/density.py counts. It goes on from the class of the byte before, so cuts change nothing.
local function weigh(text, before)
  if text:find('\\', 1, true) then text = text:gsub('\\(.)(%x?%x?%x?%x?)', alike) end
  local parts = 0
  for at = 1, #text do
    local class = CLASS_OF[text:byte(at)]
    parts, before = parts + WEIGHT_OF[before * 16 + class], class
  end
  return parts, before
end

-- The keys are followed from the top, because a model can write the same ones in a tool's input.
local function facts_in(json, tree, texts)
  local found, open, elements, depth, wanted, at = {}, {}, {}, 0, tree, 1
  local text_at
  while true do
    local start, _, mark = json:find('([][{}"])', at)
    if not start then return found end
    at = start + 1
    if mark == '"' then
      local stop = closing_quote(json, at)
      if not stop then return found end
      at = stop + 1
      if type(wanted) == 'table' and wanted[TEXT] and start == text_at then
        texts[#texts + 1] = json:sub(start + 1, stop - 1)
      end
      local value_at = open[depth] and json:match('^%s*:%s*()', at)
      wanted = value_at and open[depth][json:sub(start + 1, stop - 1)]
      text_at = value_at
      if type(wanted) == 'string' then
        local value = wanted == 'iterations' and value_at or scalar_at(json, value_at)
        if value and COUNTS[wanted] then value = tonumber(value) end
        found[wanted] = value or found[wanted]
      end
    elseif mark == '{' or mark == '[' then
      wanted = elements[depth] or wanted
      local known = type(wanted) == 'table' and wanted
      depth = depth + 1
      open[depth], elements[depth], wanted = mark == '{' and known, mark == '[' and known and known[EACH], nil
    else
      depth, wanted = depth - 1, nil
    end
  end
end

-- Anthropic's totals leave compactions out. This adds up their counts, from the list where `facts.iterations` points.
local function facts_with_compactions(json, tree, texts)
  local facts = facts_in(json, tree, texts)
  local at = facts.iterations and json:match('^%[()', facts.iterations)
  while at do
    local iteration
    -- Anchored, or each brace that is never closed would be followed to the end.
    iteration, at = json:match('^[%s,]*(%b{})()', at)
    if iteration and iteration:find('"type"%s*:%s*"compaction"') then
      for name, count in pairs(facts_in(iteration, IN_EVENTS.usage)) do
        if COUNTS[name] then facts[COMPACTION .. name] = (facts[COMPACTION .. name] or 0) + count end
      end
    end
  end
  facts.iterations = nil
  return facts
end

local function report(answer, facts)
  for name, value in pairs(facts) do answer:streamInfo():dynamicMetadata():set(NAMESPACE, name, value) end
end

local function data_of(event)
  local lines, at = {}, event:sub(1, 3) == '\239\187\191' and 4 or 1
  while at <= #event do
    local stop = event:find('\n', at, true) or #event + 1
    if event:sub(at, at + 4) == 'data:' then lines[#lines + 1] = event:sub(at + 5, stop - 1) end
    at = stop + 1
  end
  return table.concat(lines, '\n')
end

-- Each chunk goes on to the caller at once. Only a copy of the unfinished event is kept: of a huge one, its start.
local function read_events(answer)
  local pieces, size, after_cr, after_line = {}, 0, false, false
  local counted, parts, class = {}, 0, CLASS_OF[10]
  local function keep(piece)
    if size < LARGEST_EVENT then pieces[#pieces + 1], size = piece, size + #piece end
  end
  local function end_event()
    local texts = {}
    local facts = facts_with_compactions(data_of(table.concat(pieces)), IN_EVENTS, texts)
    -- Sound comes as base64, and some servers repeat the reasoning under a second name.
    for at, text in ipairs(facts.event == 'response.audio.delta' and {} or texts) do
      if text ~= texts[at - 1] then
        local more
        more, class = weigh(text, class)
        parts = parts + more
      end
    end
    -- Some servers end with zeros for the counts that they gave at the start.
    for name, value in pairs(facts) do
      if COUNTS[name] and value == 0 and counted[name] then facts[name] = nil end
      counted[name] = true
    end
    if facts.event == 'error' or facts.event == 'response.failed' then
      facts.error, facts.error_code = facts.error or 'error', facts.error_code or facts.event_code
    end
    facts.event, facts.event_code = nil, nil
    report(answer, facts)
    pieces, size = {}, 0
  end
  -- After each chunk, since a caller that leaves ends this script.
  local function report_text() report(answer, {[STREAMED] = math.ceil(parts / PARTS_OF_A_TOKEN)}) end
  for chunk in answer:bodyChunks() do
    local text = chunk:getBytes(0, chunk:length())
    -- A line ends with CR, LF or both, and a chunk may end between the two.
    local at = after_cr and text:sub(1, 1) == '\n' and 2 or 1
    if text ~= '' then after_cr = text:sub(-1) == '\r' end
    if text:find('\r', 1, true) then text = text:gsub('\r\n?', '\n') end
    while at <= #text do
      local stop = text:find('\n', at, true)
      if after_line and stop == at then end_event() else keep(text:sub(at, stop)) end
      after_line, at = stop ~= nil, (stop or #text) + 1
    end
    report_text()
  end
  end_event()
  report_text()
end

local function equals(text, word) return text == word end
local function holds(text, word) return text:find(word, 1, true) end
local function opens(text, word) return text:sub(1, #word) == word end

local function says(texts, matches, words)
  for _, text in pairs(texts) do
    for _, word in ipairs(words) do
      if matches(text:lower(), word) then return true end
    end
  end
end

local function failure_of(answer, status, exposure)
  local by_status = (STATUSES[exposure] or {})[status]
  if status >= 500 or BUSY_STATUSES[status] then return by_status or 'tier' end
  local body = TIERS_CODES[exposure] and answer:body()
  if not body then return by_status end
  -- Google wraps an error in a list. What it says may quote a prompt, so it stays out of the metadata.
  local said = facts_in(body:getBytes(0, math.min(body:length(), 16384)):gsub('^%s*%[', ''), IN_ERRORS)
  if says(said, equals, TIERS_CODES[exposure]) then return 'tier' end
  if status ~= 401 and says(said, holds, CALLERS_WORDS) then return nil end
  if says(said, opens, TIERS_OPENINGS[exposure]) then return 'tier' end
  return by_status and says(said, opens, MISSING_MODEL_OPENINGS) and 'tier' or by_status
end

local function judge(answer, status)
  local decided = answer:streamInfo():dynamicMetadata():get(DECISION_NAMESPACE)
  if not decided or not decided[EXPOSURE_KEY] then return end
  local facts = {[FAILURE_KEY] = failure_of(answer, status, decided[EXPOSURE_KEY])}
  for _, name in ipairs({'retry-after', 'retry-after-ms'}) do
    facts[name] = (answer:headers():get(name) or ''):match('^[ -~]+$')
  end
  report(answer, facts)
end

function envoy_on_response(answer)
  local status = tonumber(answer:headers():get(':status'))
  if status >= 400 then return judge(answer, status) end
  local media_type = answer:headers():get('content-type') or ''
  if media_type:lower():find('^text/event%-stream') then return read_events(answer) end
  -- json_to_metadata has held the whole answer if it found these. It reads no list, and no value over 8 KiB.
  local found = answer:streamInfo():dynamicMetadata():get(NAMESPACE)
  -- Only the Responses API has both `input` and `cached`. It lists no compactions, and its images are large to copy.
  if not (found and (found.resumable or found.input and not found.cached)) then return end
  local body = answer:body()
  local json = body:getBytes(0, body:length())
  if found.resumable or holds(json, '"compaction"') then report(answer, facts_with_compactions(json, IN_WHOLE)) end
end
