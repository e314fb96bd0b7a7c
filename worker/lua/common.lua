-- What the other files share. scripts.py joins them into one program; docs/jobs.md lists the keys.
-- A worker repeats a command whose reply it lost, so running one twice must be harmless.

local commands = {}
local call = redis.call
local clock = call('TIME')
local now = clock[1] + clock[2] / 1e6 -- Redis's clock is the only one, so machines need not agree.

local function key(...)
  return PREFIX .. table.concat({...}, ':')
end

-- Fields of a job; false where one is missing.
local function get(id, ...)
  return unpack(call('HMGET', key('job', id), ...))
end

local function set(id, ...)
  call('HSET', key('job', id), ...)
end

-- The fence. A job has a token only while it runs, and a new one for each run.
local function is_current(run)
  return get(run.id, 'token') == run.token
end

local function count(name, label)
  call('HINCRBY', key('metrics'), name .. ' ' .. label, 1)
end

local function observe(name, label, seconds)
  local bucket = '+Inf'
  for index = #BUCKET_SECONDS, 1, -1 do
    if seconds <= BUCKET_SECONDS[index] then bucket = BUCKET_SECONDS[index] end
  end
  count(name, label .. ' ' .. bucket)
  call('HINCRBYFLOAT', key('metrics'), name .. ' ' .. label .. ' sum', seconds)
end

local function keep_staged(staged, name)
  call('RENAME', staged, name)
  call('PERSIST', name)
end
