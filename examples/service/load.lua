-- A script for wrk that posts an image and counts the answers by status:
--
--   wrk -t1 -c256 -d10s -s load.lua http://127.0.0.1:8080/thumbnail -- photo.jpg

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local name = assert(args[1], "name an image after the URL and --")
  local file = assert(io.open(name, "rb"))
  wrk.method, wrk.body = "POST", file:read("*a")
  file:close()
  statuses = {} -- global, for thread:get
end

function response(status)
  statuses[status] = (statuses[status] or 0) + 1
end

function done()
  local total = {}
  for _, thread in ipairs(threads) do
    for status, n in pairs(thread:get("statuses")) do
      total[status] = (total[status] or 0) + n
    end
  end
  for status, n in pairs(total) do
    print(string.format("status %d: %d", status, n))
  end
end
